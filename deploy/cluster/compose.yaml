# Four shards on three workers, in place of the one process of ../compose.yaml.
#
#     docker compose -f deploy/compose.yaml -f deploy/cluster/compose.yaml up --build
#     oddpair send news.jsonl --brokers 127.0.0.1:9092 --topic records
#     oddpair top --cluster --brokers 127.0.0.1:9092 --topic records
#
# Each worker serves the page, to whoever has $ODDPAIR_TOKEN. `docker compose port worker 9464`
# gives the address of one.
#
# Paths here start from deploy/, where the first file is.
services:
  oddpair:
    profiles: [one-process]

  worker:
    build: {context: .., dockerfile: deploy/Dockerfile, args: {EXTRAS: "avro,cluster"}}
    image: oddpair-cluster
    restart: unless-stopped
    # Each has the image's own nameless volume. One that is lost is filled again from Kafka.
    deploy: {replicas: 3}
    environment:
      ODDPAIR_BROKERS: kafka:19092
      ODDPAIR_TOPIC: records
      ODDPAIR_SHARDS: "4"
      ODDPAIR_MEMORY: 1GiB
      ODDPAIR_HISTORY: 90d
      ODDPAIR_EXAMPLES: none
      ODDPAIR_TOKEN: ${ODDPAIR_TOKEN:-}
    ports: ["127.0.0.1::9464"]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # --memory is for each stage and for the page, and a worker has five stages while another is
    # away. The intake's process takes a little more.
    mem_limit: 7g
    stop_grace_period: 1m
    depends_on:
      topic: {condition: service_completed_successfully}

  prometheus:
    command: --config.file=/etc/cluster/prometheus.yml --storage.tsdb.path=/prometheus
    volumes: ["./cluster/prometheus.yml:/etc/cluster/prometheus.yml:ro"]
