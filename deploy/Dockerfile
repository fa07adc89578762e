# From the project's root: docker build --file deploy/Dockerfile --tag ddbdiag .
FROM python:3.13-slim AS build
WORKDIR /source
COPY pyproject.toml README.md ./
COPY rules rules
COPY ddbdiag ddbdiag
RUN python -m venv /opt/ddbdiag && /opt/ddbdiag/bin/pip install --no-cache-dir . tzdata

FROM python:3.13-slim
COPY --from=build /opt/ddbdiag /opt/ddbdiag
ENV PATH=/opt/ddbdiag/bin:$PATH
USER 10001:10001
WORKDIR /tmp
ENTRYPOINT ["ddbdiag"]
CMD ["--help"]
