# The whole stack on one machine, fed with a simulated plant. docs/service.md has the tour.
name: pfse

x-service: &service
  restart: unless-stopped
  logging:
    options: {max-size: 10m, max-file: "3"}

x-pfse: &pfse
  <<: *service
  build: {context: ., dockerfile: deploy/Dockerfile}
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    PFSE_BROKER: kafka:19092

x-check: &check
  interval: 10s
  timeout: 10s
  retries: 3
  start_period: 60s

services:
  kafka:
    <<: *service
    image: apache/kafka:4.3.1
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      # The image's own choice is a temporary folder.
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *check
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 20s

  # docker compose up --scale worker=3. Each takes a port of the range for its page.
  worker:
    <<: *pfse
    command: [serve]
    ports: ["127.0.0.1:6066-6073:6066"]
    stop_grace_period: 60s
    depends_on:
      kafka: {condition: service_healthy}
    healthcheck:
      <<: *check
      test:
        - CMD
        - python
        - -c
        - from urllib.request import urlopen as get; [get(f"http://127.0.0.1:6066/-/{c}") for c in ("healthy", "ready")]

  feeder:
    <<: *pfse
    entrypoint: [python, /opt/feeder.py]
    init: true
    volumes: ["./deploy/feeder.py:/opt/feeder.py:ro"]
    depends_on:
      # A worker that is ready has created the topics.
      worker: {condition: service_healthy}

  prometheus:
    <<: *service
    image: prom/prometheus:v3.13.2
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/ready"]

  alertmanager:
    <<: *service
    image: prom/alertmanager:v0.34.0
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ./deploy/alertmanager:/etc/alertmanager:ro
      - alertmanager:/alertmanager
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9093/-/ready"]

  grafana:
    <<: *service
    image: grafana/grafana:13.2.3
    environment:
      # There is no admin account, so no password to guess. Visitors can only view.
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/pfse.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      # It would download and update plugins at each start. The dashboard needs only what is in the image.
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PREINSTALL_AUTO_UPDATE: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]

volumes:
  kafka:
  prometheus:
  alertmanager:
  grafana:
