# One Kafka server from the official image, with the agent and a Weir host.
# First run host/java/build.
services:
  kafka:
    image: apache/kafka:4.4.0
    environment:
      KAFKA_OPTS: -javaagent:/opt/weir/weir-agent.jar -Dweir.page=/run/weir/verdicts
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://kafka:9092,CONTROLLER://localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
    volumes:
      - ../../target/java/weir-agent.jar:/opt/weir/weir-agent.jar:ro
      - page:/run/weir:ro
      - data:/var/lib/kafka/data

  weir:
    image: weir:1.1.0
    build: { context: ../.., dockerfile: examples/deploy/Dockerfile }
    restart: unless-stopped
    network_mode: service:kafka
    command: >-
      run --set weir.page.file=/run/weir/verdicts --set node.id=1
      --set process.roles=broker,controller --set log.dirs=/var/lib/kafka/data
    volumes:
      - page:/run/weir
      - data:/var/lib/kafka/data:ro

volumes:
  page:
    driver_opts: { type: tmpfs, device: tmpfs, o: "size=1m,uid=9347,mode=755" }
  data: {}
