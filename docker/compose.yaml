# Feedmill on Celery workers that share no disk. Run ./new-env once, then: docker compose up --build -d
name: feedmill

x-settings: &settings
  STAGE: ${STAGE:-production}
  CALLBACK_BASE_URL: ${PUBLIC_URL:-http://127.0.0.1:8080}
  MONGODB_URI: mongodb://feedmill:${MONGODB_PASSWORD:?run ./new-env}@mongodb:27017/?authSource=admin
  FEEDMILL_MYSQL_URL: mysql+pymysql://feedmill:${MYSQL_PASSWORD:?run ./new-env}@mysql:3306/inventory
  FEEDMILL_SECRET_KEY: ${SECRET_KEY:?run ./new-env}
  FEEDMILL_METRICS_TOKEN: ${METRICS_TOKEN:?run ./new-env}
  FEEDMILL_SOURCE_HOSTS: ${SOURCE_HOSTS:-}
  FEEDMILL_MAX_LANES: ${MAX_LANES:-8}

  S3_BUCKET_NAME: feedmill
  FEEDMILL_S3_PUBLIC_URL: ${S3_PUBLIC_URL:-http://127.0.0.1:8333}
  AWS_ENDPOINT_URL_S3: http://s3:8333
  AWS_ACCESS_KEY_ID: feedmill
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?run ./new-env}
  AWS_DEFAULT_REGION: us-east-1

  AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg://airflow:${POSTGRES_PASSWORD:?run ./new-env}@postgres:5432/airflow
  AIRFLOW__CORE__EXECUTOR: CeleryExecutor
  AIRFLOW__CORE__PARALLELISM: ${TOTAL_SLOTS:-8}
  AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
  AIRFLOW__CORE__AUTH_MANAGER: airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager
  AIRFLOW__CORE__FERNET_KEY: ${FERNET_KEY:?run ./new-env}
  AIRFLOW__CORE__LOAD_EXAMPLES: "false"
  AIRFLOW__CORE__KILLED_TASK_CLEANUP_TIME: "5"
  AIRFLOW__CORE__MIN_SERIALIZED_DAG_UPDATE_INTERVAL: "0"
  AIRFLOW__API__BASE_URL: ${PUBLIC_URL:-http://127.0.0.1:8080}
  AIRFLOW__API__SECRET_KEY: ${SESSION_KEY:?run ./new-env}
  AIRFLOW__API_AUTH__JWT_SECRET: ${JWT_SECRET:?run ./new-env}
  AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME: "0.1"
  # A task that is lost with its worker or the broker starts again after a minute, and not after five or ten.
  AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT: "60"
  AIRFLOW__SCHEDULER__TASK_QUEUED_TIMEOUT: "60"
  AIRFLOW__SCHEDULER__TASK_QUEUED_TIMEOUT_CHECK_INTERVAL: "5"
  # One that only waits for a busy worker is queued again as often, which must not fail it.
  AIRFLOW__SCHEDULER__NUM_STUCK_IN_QUEUED_RETRIES: "1000"
  AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL: "900"
  AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST: >-
    [{"name": "feedmill", "classpath": "feedmill_airflow.feed_bundle.FeedBundle", "kwargs": {}},
    {"name": "feedmill-schedules", "classpath": "feedmill_airflow.bundle.ScheduleBundle",
    "kwargs": {"refresh_interval": 0}}]

  AIRFLOW__CELERY__BROKER_URL: redis://:${REDIS_PASSWORD:?run ./new-env}@redis:6379/0
  AIRFLOW__CELERY__WORKER_CONCURRENCY: ${WORKER_SLOTS:-4}
  # A worker imports these once, before it forks, and not again for each task.
  AIRFLOW__CELERY__EXTRA_CELERY_CONFIG: >-
    {"imports": ["airflow.sdk.execution_time.supervisor", "airflow.sdk.execution_time.task_runner",
    "airflow.providers.amazon.aws.hooks.s3", "feedmill_airflow.dags", "feedmill.domains.catalog.feeds",
    "feedmill.domains.inventory.feeds", "pandas"]}
  # Or NumPy starts threads at import, before that fork.
  OPENBLAS_NUM_THREADS: "1"
  # Tasks ride out a busy or restarting API server.
  AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT: "30"
  AIRFLOW__WORKERS__EXECUTION_API_RETRIES: "15"
  AIRFLOW__WORKERS__EXECUTION_API_RETRY_WAIT_MAX: "4"

  # A task's log outlives its worker.
  AIRFLOW__LOGGING__REMOTE_LOGGING: "true"
  AIRFLOW__LOGGING__REMOTE_BASE_LOG_FOLDER: s3://feedmill/logs
  AIRFLOW__LOGGING__REMOTE_LOG_CONN_ID: task_logs
  AIRFLOW_CONN_TASK_LOGS: aws://
  AIRFLOW__LOGGING__NAMESPACE_LEVELS: http.access=WARNING httpx=WARNING airflow.dag_processing.manager=WARNING

x-airflow: &airflow
  image: feedmill
  pull_policy: never
  environment: *settings
  restart: unless-stopped
  depends_on:
    migrate: {condition: service_completed_successfully}

x-checks: &checks
  interval: 30s
  timeout: 30s
  retries: 5
  start_period: 2m

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: airflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run ./new-env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *checks
      test: [CMD, pg_isready, --host=127.0.0.1, --username=airflow]

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --requirepass, "${REDIS_PASSWORD:?run ./new-env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run ./new-env}
    volumes: ["redis:/data"]
    healthcheck:
      <<: *checks
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]

  mongodb:
    image: mongo:7.0
    restart: unless-stopped
    # A slow query would be logged with its values, which are tenants' data.
    command: [mongod, --slowOpSampleRate=0]
    environment:
      MONGO_INITDB_ROOT_USERNAME: feedmill
      MONGO_INITDB_ROOT_PASSWORD: ${MONGODB_PASSWORD:?run ./new-env}
    volumes: ["mongodb:/data/db"]
    healthcheck:
      <<: *checks
      # By name, since the server that sets up the account listens on loopback only.
      test: [CMD, mongosh, --quiet, --host=mongodb, --eval, "db.runCommand({ping: 1})"]

  mysql:
    image: mysql:8.4
    restart: unless-stopped
    command: [mysqld, --local-infile=1, --innodb-buffer-pool-size=512M]
    environment:
      MYSQL_RANDOM_ROOT_PASSWORD: "yes"
      MYSQL_DATABASE: inventory
      MYSQL_USER: feedmill
      MYSQL_PASSWORD: ${MYSQL_PASSWORD:?run ./new-env}
    volumes: ["mysql:/var/lib/mysql"]
    healthcheck:
      <<: *checks
      test: [CMD, mysqladmin, ping, --host=127.0.0.1, --silent]

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    entrypoint: [weed]
    # Only S3 asks for a key, so SeaweedFS's other servers stay on the container's loopback.
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=1000
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
    environment:
      AWS_ACCESS_KEY_ID: feedmill
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?run ./new-env}
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["s3:/data"]
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]

  migrate:
    image: feedmill
    build: {context: .., dockerfile: docker/Dockerfile}
    command: [bash, -c, feedmill migrate --create-bucket]
    environment:
      <<: *settings
      FEEDMILL_PASSWORD: ${ADMIN_PASSWORD:?run ./new-env}
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
      mongodb: {condition: service_healthy}
      mysql: {condition: service_healthy}
      s3: {condition: service_healthy}

  api-server:
    <<: *airflow
    # Without these, all clients of a proxy share one count of failed logins, and cookies are not Secure.
    command: [airflow, api-server, --proxy-headers]
    environment:
      <<: *settings
      # A proxy on the host arrives from the gateway of Docker's network.
      FORWARDED_ALLOW_IPS: ${TRUSTED_PROXIES:-127.0.0.1,172.16.0.0/12}
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      <<: *checks
      test: [CMD, curl, --fail, --silent, "http://api-server:8080/v1/ready"]

  scheduler:
    <<: *airflow
    command: [airflow, scheduler]
    healthcheck:
      <<: *checks
      test: [CMD, airflow, jobs, check, --job-type, SchedulerJob, --local]

  dag-processor:
    <<: *airflow
    command: [airflow, dag-processor]
    healthcheck:
      <<: *checks
      test: [CMD, airflow, jobs, check, --job-type, DagProcessorJob, --local]

  worker:
    <<: *airflow
    command: [airflow, celery, worker]
    environment:
      <<: *settings
      # The image then signals only Celery's main process, which lets its tasks finish.
      DUMB_INIT_SETSID: "0"
    stop_grace_period: 2m
    deploy:
      replicas: ${WORKERS:-2}
    depends_on:
      api-server: {condition: service_healthy}
    healthcheck:
      <<: *checks
      test:
        - CMD-SHELL
        - celery --app airflow.providers.celery.executors.celery_executor.app inspect ping --timeout 10 -d "celery@$$HOSTNAME"

volumes:
  postgres:
  redis:
  mongodb:
  mysql:
  s3:
