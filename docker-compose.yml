# make secrets && docker compose up --build --scale worker=2
name: segcore

x-segcore: &segcore
  build: .
  init: true
  restart: unless-stopped
  read_only: true
  stop_grace_period: 30s
  env_file: .env # The secrets, and any other SEGCORE_ settings that you add to it.
  environment:
    SEGCORE_API_KEYS: ${SEGCORE_API_KEYS:?run make secrets}
    SEGCORE_SECRET: ${SEGCORE_SECRET:?run make secrets}
    SEGCORE_REDIS_URL: ${SEGCORE_REDIS_URL:-redis://:${REDIS_PASSWORD:?run make secrets}@redis:6379/0}
    SEGCORE_S3_BUCKET: ${SEGCORE_S3_BUCKET:-segcore}
    # Set to nothing, the endpoint is Amazon's.
    SEGCORE_S3_ENDPOINT_URL: ${SEGCORE_S3_ENDPOINT_URL-http://s3:8333}
    SEGCORE_S3_PUBLIC_ENDPOINT_URL: ${SEGCORE_S3_PUBLIC_ENDPOINT_URL:-${SEGCORE_S3_ENDPOINT_URL-http://127.0.0.1:8333}}
    AWS_DEFAULT_REGION: ${AWS_DEFAULT_REGION:-us-east-1}
  depends_on:
    redis: { condition: service_healthy }
    s3: { condition: service_healthy }

services:
  api:
    <<: *segcore
    command: [serve, --host=0.0.0.0, --port=8000, --workers=0]
    ports: ["127.0.0.1:8000:8000"]

  worker:
    <<: *segcore
    build:
      context: .
      target: ${WORKER_TARGET:-service} # Or sam2, for the learned tracker.
    command: [worker]
    healthcheck: { disable: true } # It has no port. /readyz and /metrics count live workers.

  redis:
    image: redis:8.8.0
    restart: unless-stopped
    command:
      - redis-server
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory-policy
      - noeviction
      - --requirepass
      - ${REDIS_PASSWORD:?run make secrets}
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run make secrets}
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    stop_grace_period: 30s
    command:
      - server
      - -dir=/data
      # The filer serves every object without credentials, so only S3 listens beyond loopback.
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port=8333
      - -s3.port.iceberg=0
      - -master.peers=none
      - -master.telemetry=false
      - -master.volumePreallocate=false
      - -master.volumeSizeLimitMB=256
      - -volume.max=0
      - -volume.preStopSeconds=0
    environment:
      AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?run make secrets}
      AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?run make secrets}
      # S3's gRPC port listens wherever S3 does, and by itself takes new credentials from anyone.
      WEED_GRPC_CA: /keys/cert.pem
      WEED_GRPC_S3_CERT: /keys/cert.pem
      WEED_GRPC_S3_KEY: /keys/key.pem
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["s3:/data", "s3-keys:/keys:ro"]
    depends_on:
      s3-keeper: { condition: service_healthy }
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 5s
      start_period: 30s

  # Makes a certificate for that port which no client has. Then it writes SeaweedFS's changes to
  # disk every second, because SeaweedFS 4.18 cannot be told to sync what comes through S3.
  s3-keeper:
    image: python:3.13.7-slim-trixie
    init: true
    restart: unless-stopped
    network_mode: none
    command:
      - sh
      - -ec
      - |
        if [ ! -s /keys/cert.pem ]; then
          openssl req -x509 -newkey rsa:2048 -nodes -days 36500 -subj /CN=s3 \
            -keyout /keys/key.pem -out /keys/draft.pem
          chmod a+r /keys/key.pem
          sync /keys/key.pem /keys/draft.pem
          mv /keys/draft.pem /keys/cert.pem
        fi
        while sleep 1; do find /data -mmin -1 -exec sync {} + || true; done
    volumes: ["s3:/data:ro", "s3-keys:/keys"]
    healthcheck:
      test: [CMD, test, -s, /keys/cert.pem]
      interval: 2s

volumes:
  redis:
  s3:
  s3-keys:
