# Kafka, oddpair, Prometheus and Grafana on one machine, reachable only from it.
#
#     export ODDPAIR_TOKEN=$(openssl rand -hex 16); echo $ODDPAIR_TOKEN
#     docker compose -f deploy/compose.yaml up --build --detach
#     oddpair send news.jsonl --brokers 127.0.0.1:9092 --topic records
#
# Grafana is then at 127.0.0.1:3000, and oddpair's page, which needs the token, at 127.0.0.1:9464.
services:
  kafka:
    image: &kafka apache/kafka:4.3.1
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092 --list
      interval: 15s
      timeout: 15s
      retries: 10

  topic:
    image: *kafka
    # Kept for 91 days, so that `oddpair rebuild` can count all of the history again.
    command: >-
      /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092 --create --if-not-exists
      --topic records --config retention.ms=7862400000
    depends_on:
      kafka: {condition: service_healthy}

  oddpair:
    build: {context: .., dockerfile: deploy/Dockerfile}
    image: oddpair
    restart: unless-stopped
    environment:
      ODDPAIR_BROKERS: kafka:19092
      ODDPAIR_TOPIC: records
      ODDPAIR_MEMORY: 1GiB
      ODDPAIR_HISTORY: 90d
      ODDPAIR_EXAMPLES: none
      ODDPAIR_TOKEN: ${ODDPAIR_TOKEN:-}
    ports: ["127.0.0.1:9464:9464"]
    volumes: ["oddpair:/var/lib/oddpair"]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    mem_limit: 1536m
    stop_grace_period: 1m
    healthcheck:
      test: python -c "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/healthz')"
      interval: 30s
      timeout: 10s
    depends_on:
      topic: {condition: service_completed_successfully}

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      # Anyone on this machine may look, and there is no account with a default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/oddpair.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/oddpair.yml:ro
      - ./grafana/provider.yml:/etc/grafana/provisioning/dashboards/oddpair.yml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/oddpair.json:ro

volumes:
  kafka:
  oddpair:
  prometheus:
