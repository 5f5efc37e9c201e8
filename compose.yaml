# OpenSearch, Redis, the service and a trainer. It needs two keys of your own: see docs/deploying.md.
name: reranker

x-reranker: &reranker
  build: .
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment: &settings
    RERANKER_CLUSTER_URL: http://opensearch:9200
    RERANKER_REDIS_URL: redis://redis:6379
    RERANKER_JOURNAL: cluster
    RERANKER_INDEX: ${RERANKER_INDEX:-documents}
  networks: [stores]

services:
  reranker:
    <<: *reranker
    restart: unless-stopped
    environment:
      <<: *settings
      RERANKER_API_KEY: ${RERANKER_API_KEY:?make one with openssl rand -hex 24}
      RERANKER_ADMIN_KEY: ${RERANKER_ADMIN_KEY:?make one with openssl rand -hex 24}
    ports: ["${RERANKER_PUBLISH:-127.0.0.1:8700}:8700"]
    networks: [default, stores]
    volumes: ["reranker:/var/lib/reranker"]
    stop_grace_period: 35s
    depends_on: &stores-ready
      setup: {condition: service_completed_successfully}
      redis: {condition: service_healthy}

  trainer:
    <<: *reranker
    restart: unless-stopped
    command: [train, --every, "${RERANKER_TRAIN_EVERY:-1h}"]
    healthcheck: {disable: true}
    depends_on: *stores-ready

  setup:
    <<: *reranker
    command: [setup]
    healthcheck: {disable: true}
    depends_on:
      opensearch: {condition: service_healthy}

  # Neither store asks for a password, so they are on a network that only these containers can reach.
  opensearch:
    image: opensearchproject/opensearch:3.5.0
    restart: unless-stopped
    environment:
      discovery.type: single-node
      DISABLE_INSTALL_DEMO_CONFIG: "true"
      DISABLE_SECURITY_PLUGIN: "true"
      OPENSEARCH_JAVA_OPTS: -Xms1g -Xmx1g
    networks: [stores]
    volumes: ["opensearch:/usr/share/opensearch/data"]
    healthcheck:
      test: [CMD, curl, -fs, "http://localhost:9200/_cluster/health?wait_for_status=yellow&timeout=4s"]
      interval: 5s
      start_period: 2m

  # Nothing is saved: the service refills an empty Redis from the journal.
  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --save, "", --maxmemory, 1gb, --maxmemory-policy, volatile-lru]
    networks: [stores]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

networks:
  stores: {internal: true}

volumes:
  opensearch:
  reranker:
