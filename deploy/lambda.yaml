AWSTemplateFormatVersion: "2010-09-09"
Description: ddbdiag watches DynamoDB for throttling, every five minutes and whenever a throttle alarm fires.

Parameters:
  BucketName:
    Type: String
    Description: The name of a new private bucket, for config.toml, the state and the pages.
    AllowedPattern: "[a-z0-9][a-z0-9-]{1,61}[a-z0-9]"
  AlarmTopic:
    Type: String
    Description: The ARN of the SNS topic, in this Region, that hears when passes stop or fail.
    AllowedPattern: "arn:[a-z-]+:sns:[a-z0-9-]+:[0-9]{12}:[A-Za-z0-9_-]+"
  OrganizationRole:
    Type: String
    Description: The name of the role to assume in other accounts. Leave it empty to read only this account.
    Default: ""
    AllowedPattern: "[A-Za-z0-9_+=,.@/-]*"
  Topics:
    Type: CommaDelimitedList
    Description: The ARNs of the SNS topics that the config sends to, those for AWS Chatbot included.
    Default: ""
  KmsKeys:
    Type: CommaDelimitedList
    Description: The ARNs of your own KMS keys that encrypt those topics, or the parameters and secrets with addresses.
    Default: ""
  ReadTags:
    Type: String
    Description: Whether the config has owner_tag, or a route by tags.
    Default: "false"
    AllowedValues: ["true", "false"]
  Architecture:
    Type: String
    Description: The one that the zip was built for.
    Default: arm64
    AllowedValues: [arm64, x86_64]
  MemorySize:
    Type: Number
    Description: In MB. Lambda gives a function more CPU with more memory.
    Default: 1024
    MinValue: 512
    MaxValue: 10240

Conditions:
  ReadsOrganization: !Not [!Equals [!Ref OrganizationRole, ""]]
  ReadsTags: !Equals [!Ref ReadTags, "true"]
  SendsToTopics: !Not [!Equals [!Join ["", !Ref Topics], ""]]
  UsesKmsKeys: !Not [!Equals [!Join ["", !Ref KmsKeys], ""]]

Resources:
  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BucketName: !Ref BucketName
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}
      OwnershipControls:
        Rules: [{ObjectOwnership: BucketOwnerEnforced}]
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      LifecycleConfiguration:
        Rules:
          - {Id: OldPages, Status: Enabled, Prefix: pages/incidents/, ExpirationInDays: 90}

  BucketPolicy:
    Type: AWS::S3::BucketPolicy
    Properties:
      Bucket: !Ref Bucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: OnlyOverTls
            Effect: Deny
            Principal: "*"
            Action: "s3:*"
            Resource: [!GetAtt Bucket.Arn, !Sub "${Bucket.Arn}/*"]
            Condition: {Bool: {"aws:SecureTransport": "false"}}

  Logs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: 30

  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}
      Policies:
        - PolicyName: ddbdiag
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              # From here to the next comment, `make docs` writes the statements.
              - Sid: "ReadMetricsAndLists"
                Effect: "Allow"
                Action:
                  - "application-autoscaling:DescribeScalableTargets"
                  - "application-autoscaling:DescribeScalingActivities"
                  - "application-autoscaling:DescribeScalingPolicies"
                  - "application-autoscaling:DescribeScheduledActions"
                  - "cloudtrail:LookupEvents"
                  - "cloudwatch:GetMetricData"
                  - "cloudwatch:ListMetrics"
                  - "dynamodb:ListContributorInsights"
                  - "dynamodb:ListTables"
                  - "ec2:DescribeRegions"
                  - "pricing:GetProducts"
                Resource:
                  - "*"
              - Sid: "ReadSettings"
                Effect: "Allow"
                Action:
                  - "dynamodb:DescribeTable"
                Resource:
                  - {"Fn::Sub": "arn:${AWS::Partition}:dynamodb:*:*:table/*"}
              - Sid: "FindHotKeyRules"
                Effect: "Allow"
                Action:
                  - "dynamodb:DescribeContributorInsights"
                Resource:
                  - {"Fn::Sub": "arn:${AWS::Partition}:dynamodb:*:*:table/*"}
              - Sid: "ReadHotKeys"
                Effect: "Allow"
                Action:
                  - "cloudwatch:GetInsightRuleReport"
                Resource:
                  - {"Fn::Sub": "arn:${AWS::Partition}:cloudwatch:*:*:insight-rule/DynamoDBContributorInsights-*"}
              - Sid: "PublishPages"
                Effect: "Allow"
                Action:
                  - "s3:PutObject"
                Resource:
                  - {"Fn::Sub": "arn:${AWS::Partition}:s3:::${BucketName}/pages/*"}
              - Sid: "KeepState"
                Effect: "Allow"
                Action:
                  - "s3:GetObject"
                  - "s3:PutObject"
                  - "s3:DeleteObject"
                Resource:
                  - {"Fn::Sub": "arn:${AWS::Partition}:s3:::${BucketName}/state/*"}
              - Sid: "SeeThatNoStateExists"
                Effect: "Allow"
                Action:
                  - "s3:ListBucket"
                Resource:
                  - {"Fn::Sub": "arn:${AWS::Partition}:s3:::${BucketName}"}
              - Sid: "ReadAddressParameters"
                Effect: "Allow"
                Action:
                  - "ssm:GetParameter"
                Resource:
                  - {"Fn::Sub": "arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/ddbdiag/*"}
              - Sid: "ReadAddressSecrets"
                Effect: "Allow"
                Action:
                  - "secretsmanager:GetSecretValue"
                Resource:
                  - {"Fn::Sub": "arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:ddbdiag/*-??????"}
              - !If
                - ReadsOrganization
                - Sid: "ListAccounts"
                  Effect: "Allow"
                  Action:
                    - "organizations:ListAccounts"
                  Resource:
                    - "*"
                - !Ref AWS::NoValue
              - !If
                - ReadsOrganization
                - Sid: "EnterAccounts"
                  Effect: "Allow"
                  Action:
                    - "sts:AssumeRole"
                  Resource:
                    - {"Fn::Sub": "arn:${AWS::Partition}:iam::*:role/${OrganizationRole}"}
                - !Ref AWS::NoValue
              - !If
                - ReadsTags
                - Sid: "ReadsTags"
                  Effect: "Allow"
                  Action:
                    - "tag:GetResources"
                  Resource:
                    - "*"
                - !Ref AWS::NoValue
              - !If
                - SendsToTopics
                - Sid: "SendMessages"
                  Effect: "Allow"
                  Action:
                    - "sns:Publish"
                  Resource: {"Ref": "Topics"}
                - !Ref AWS::NoValue
              # The rest is written by hand.
              - !If
                - UsesKmsKeys
                - Sid: UseKeys
                  Effect: Allow
                  Action: ["kms:Decrypt", "kms:GenerateDataKey"] # SNS needs the second
                  Resource: !Ref KmsKeys
                - !Ref AWS::NoValue
              - Sid: ReadConfig
                Effect: Allow
                Action: ["s3:GetObject"]
                Resource: [!Sub "arn:${AWS::Partition}:s3:::${BucketName}/config.toml"]
              - Sid: WriteLogs
                Effect: Allow
                Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
                Resource: [!GetAtt Logs.Arn]

  Function:
    Type: AWS::Lambda::Function
    Metadata:
      # `aws cloudformation package` uploads the zip and fills in Code.
      cfn-lint: {config: {ignore_checks: [W3002]}}
    Properties:
      Description: One pass of ddbdiag cron.
      Code: ../dist/ddbdiag-lambda.zip
      Handler: ddbdiag.aws_lambda.handler
      Runtime: python3.13
      Architectures: [!Ref Architecture]
      MemorySize: !Ref MemorySize
      Timeout: 280 # so that even the lease of a pass that hangs has ended before the next pass
      Role: !GetAtt Role.Arn
      LoggingConfig:
        LogGroup: !Ref Logs
      Environment:
        Variables:
          DDBDIAG_CONFIG: !Sub "s3://${Bucket}/config.toml"

  NoRetries: # the next pass catches up
    Type: AWS::Lambda::EventInvokeConfig
    Properties:
      FunctionName: !Ref Function
      Qualifier: $LATEST
      MaximumRetryAttempts: 0
      MaximumEventAgeInSeconds: 300

  Schedule:
    Type: AWS::Events::Rule
    Properties:
      ScheduleExpression: rate(5 minutes)
      Targets: [{Id: ddbdiag, Arn: !GetAtt Function.Arn}]

  ScheduleMayInvoke:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref Function
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !GetAtt Schedule.Arn

  ThrottleAlarms:
    Type: AWS::Events::Rule
    Properties:
      Description: Starts a pass when any alarm on DynamoDB's throttles fires in this account and Region.
      EventPattern:
        source: [aws.cloudwatch]
        detail-type: [CloudWatch Alarm State Change, CloudWatch Alarm Contributor State Change]
        detail:
          state: {value: [ALARM]}
          configuration:
            metrics:
              $or:
                - metricStat:
                    metric:
                      namespace: [AWS/DynamoDB]
                      name: [{suffix: ThrottleEvents}, ThrottledRequests]
                - expression: [{wildcard: "*Throttle*AWS/DynamoDB*"}]
      Targets: [{Id: ddbdiag, Arn: !GetAtt Function.Arn}]

  ThrottleAlarmsMayInvoke:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref Function
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !GetAtt ThrottleAlarms.Arn

  # Each pass logs this metric. Lambda's own would count an invocation that found another pass under way as a success.
  PassesStopped:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: !Sub >-
        ddbdiag has made no sound pass for 15 minutes, so throttling may go unreported. The log group ${Logs} says why.
      Namespace: ddbdiag
      MetricName: SoundPasses
      Dimensions: [{Name: FunctionName, Value: !Ref Function}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 3
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

Outputs:
  FunctionArn:
    Value: !GetAtt Function.Arn
  RoleArn:
    Description: The CallerArn for the role in other accounts.
    Value: !GetAtt Role.Arn
  Config:
    Description: Where the function reads its config.
    Value: !Sub "s3://${Bucket}/config.toml"
