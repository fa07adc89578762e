# One pass every five minutes, each in a new container. Replace the role, the bucket, the Region and the image.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ddbdiag
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/ddbdiag-watch
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ddbdiag
data:
  config.toml: |
    regions = ["us-east-1"]
    out = "/tmp/reports"

    [cron]
    state = "s3://example-ddbdiag/state"
    publish = "s3://example-ddbdiag/pages"
    notify = ["env:SLACK_URL", "critical=env:PAGERDUTY_KEY"]
    heartbeat = "env:HEARTBEAT_URL"
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: ddbdiag
spec:
  schedule: "*/5 * * * *"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 240
  jobTemplate:
    spec:
      backoffLimit: 0 # the next pass catches up
      activeDeadlineSeconds: 360 # a pass ends itself after 285 s; the rest is for pulling the image
      template:
        spec:
          serviceAccountName: ddbdiag
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            fsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: ddbdiag
              image: example.com/ddbdiag:latest
              args: [cron, --config, /etc/ddbdiag/config.toml]
              env:
                - {name: AWS_DEFAULT_REGION, value: us-east-1}
              envFrom:
                - secretRef: {name: ddbdiag}
              resources:
                requests: {cpu: 250m, memory: 256Mi}
                limits: {memory: 1Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: config, mountPath: /etc/ddbdiag, readOnly: true}
                - {name: scratch, mountPath: /tmp}
          volumes:
            - {name: config, configMap: {name: ddbdiag}}
            - {name: scratch, emptyDir: {}}
