# FOLDLINE_UPSTREAM=https://api.openai.com/v1 docker compose up    the proxy, on port 8400
# docker compose up demo                                           scripted traffic, with no key
#
# Either way the dashboard is at http://127.0.0.1:3000.
name: foldline

x-confined: &confined
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-foldline: &foldline
  <<: *confined
  build: .
  # Ten seconds more than the drain_seconds for which streams in flight may go on.
  stop_grace_period: 130s

x-demo-part: &demo-part
  <<: *confined
  build: .
  profiles: [demo]
  entrypoint: [python, -m, foldline.demo]
  init: true
  networks: [demo]

services:
  foldline:
    <<: *foldline
    environment:
      FOLDLINE_UPSTREAM: ${FOLDLINE_UPSTREAM:-}
      FOLDLINE_ANTHROPIC_UPSTREAM: ${FOLDLINE_ANTHROPIC_UPSTREAM:-}
      FOLDLINE_WINDOW: ${FOLDLINE_WINDOW:-}
      FOLDLINE_WORKERS: ${FOLDLINE_WORKERS:-}
      FOLDLINE_SHADOW: ${FOLDLINE_SHADOW:-}
      FOLDLINE_ADMIN_TOKEN: ${FOLDLINE_ADMIN_TOKEN:-}
      FOLDLINE_STORE: redis://redis:6379/0
    ports: ["127.0.0.1:8400:8400"]
    volumes: ["foldline:/data"]
    extra_hosts: ["host.docker.internal:host-gateway"]
    networks: [default, store]
    depends_on:
      redis: {condition: service_healthy}

  redis:
    <<: *confined
    image: redis:7.4-alpine
    user: redis
    command: [redis-server, --appendonly, "yes", --maxmemory, 1gb, --maxmemory-policy, volatile-lru]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 30
    volumes: ["redis:/data"]
    networks: [store]

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    environment:
      # Whoever reaches the port may look, and there is no admin with a known password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/foldline.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/foldline.json:/etc/grafana/dashboards/foldline.json:ro
      - grafana:/var/lib/grafana
    depends_on: [prometheus]

  # The demo has a foldline of its own, so that its traffic can never reach a real endpoint.
  demo-foldline:
    <<: *foldline
    profiles: [demo]
    environment:
      FOLDLINE_UPSTREAM: http://demo-endpoint:8500/v1
      FOLDLINE_STORE: redis://redis:6379/1
      FOLDLINE_RETENTION_DAYS: "0.05"
    ports: ["127.0.0.1:8401:8400"]
    networks: [default, store, demo]
    depends_on:
      redis: {condition: service_healthy}
      demo-endpoint: {condition: service_healthy}

  demo-endpoint:
    <<: *demo-part
    command: [endpoint, --host, 0.0.0.0]
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8500))"]
      interval: 2s
      retries: 30

  demo:
    <<: *demo-part
    command: [traffic, "http://demo-foldline:8400/v1"]
    healthcheck: {disable: true}
    depends_on:
      demo-foldline: {condition: service_healthy}
      grafana: {condition: service_started}

networks:
  store: {internal: true}
  demo: {internal: true}

volumes:
  foldline:
  redis:
  prometheus:
  grafana:
