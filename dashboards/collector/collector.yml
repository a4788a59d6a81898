# An OpenTelemetry Collector (the contrib build) in front of two shards. It samples, buffers and routes.
#   REPAIRWATCH_TRAFFIC_TOKEN=... otelcol-contrib --config collector.yml

receivers:
  otlp:
    protocols:
      # These take spans from anyone who can reach them. Set COLLECTOR_HOST to an address on a private network.
      grpc:
        endpoint: ${env:COLLECTOR_HOST:-127.0.0.1}:4317
      http:
        endpoint: ${env:COLLECTOR_HOST:-127.0.0.1}:4318

processors:
  memory_limiter:
    check_interval: 1s
    limit_mib: 512
  # By trace id alone, so that a call, its logs and its re-asks are kept or dropped together.
  # Never use a sampler that favours errors here: it would inflate every rate.
  probabilistic_sampler:
    mode: hash_seed
    hash_seed: 9464
    sampling_percentage: 10
  # Small batches stay under the receiver's limit on a body.
  batch:
    timeout: 1s
    send_batch_size: 128
    send_batch_max_size: 128

connectors:
  # A shard ignores the calls of targets that are not its own, so a service that has no row here goes to all shards.
  # A row saves the others that work. Each shard's pages list its targets.
  routing/traces:
    default_pipelines: [traces/shard-1, traces/shard-2]
    table:
      - context: resource
        condition: attributes["service.name"] == "a-service-on-shard-1"
        pipelines: [traces/shard-1]
  routing/logs:
    default_pipelines: [logs/shard-1, logs/shard-2]
    table:
      - context: resource
        condition: attributes["service.name"] == "a-service-on-shard-1"
        pipelines: [logs/shard-1]

exporters:
  otlphttp/shard-1:
    endpoint: http://prober:9464
    headers: &headers
      authorization: Bearer ${env:REPAIRWATCH_TRAFFIC_TOKEN}
    # The queue is on disk, and outlasts a restart of either side. One sender keeps the calls in order.
    sending_queue: &queue
      storage: file_storage
      queue_size: 5000
      num_consumers: 1
    # A busy shard answers 429 or 503, and the batch is sent again. A shard counts a call only once.
    retry_on_failure: &retry
      max_elapsed_time: 1h
  otlphttp/shard-2:
    endpoint: http://prober:9465
    headers: *headers
    sending_queue: *queue
    retry_on_failure: *retry

extensions:
  # This folder holds production's text while it waits.
  file_storage:
    directory: /var/lib/otelcol/repairwatch
    create_directory: true
    directory_permissions: "0700"

service:
  extensions: [file_storage]
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter, probabilistic_sampler]
      exporters: [routing/traces]
    logs:
      receivers: [otlp]
      processors: [memory_limiter, probabilistic_sampler]
      exporters: [routing/logs]
    traces/shard-1: { receivers: [routing/traces], processors: [batch], exporters: [otlphttp/shard-1] }
    traces/shard-2: { receivers: [routing/traces], processors: [batch], exporters: [otlphttp/shard-2] }
    logs/shard-1: { receivers: [routing/logs], processors: [batch], exporters: [otlphttp/shard-1] }
    logs/shard-2: { receivers: [routing/logs], processors: [batch], exporters: [otlphttp/shard-2] }
