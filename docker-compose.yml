# make secrets && docker compose up --build --scale worker=2
name: segcore

x-segcore: &segcore
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  env_file: .env # The secrets, and any other SEGCORE_ settings that you add to it.
  environment:
    SEGCORE_API_KEYS: ${SEGCORE_API_KEYS:?run make secrets}
    SEGCORE_SECRET: ${SEGCORE_SECRET:?run make secrets}
    SEGCORE_REDIS_URL: redis://:${REDIS_PASSWORD:?run make secrets}@redis:6379/0
    SEGCORE_S3_BUCKET: segcore
    SEGCORE_S3_ENDPOINT_URL: http://s3:8333
    SEGCORE_S3_PUBLIC_ENDPOINT_URL: ${SEGCORE_S3_PUBLIC_ENDPOINT_URL:-http://127.0.0.1:8333}
    AWS_DEFAULT_REGION: us-east-1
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
    command: [worker, --concurrency=1]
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
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["s3:/data"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 5s
      start_period: 30s

volumes:
  redis:
  s3:
