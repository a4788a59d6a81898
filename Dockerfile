FROM python:3.11.13-slim-bookworm AS build
RUN pip install --no-cache-dir uv==0.13.15
WORKDIR /src
COPY pyproject.toml uv.lock README.md LICENSE ./
COPY monitor monitor
COPY probes probes
COPY dashboards dashboards
COPY fixtures fixtures
ENV UV_PROJECT_ENVIRONMENT=/app/venv
RUN uv sync --frozen --no-dev --no-editable --compile-bytecode

FROM python:3.11.13-slim-bookworm
RUN useradd --uid 10001 repairwatch && install -d -o repairwatch /app/state
WORKDIR /app
COPY --from=build /app/venv venv
COPY docker config
ENV PATH=/app/venv/bin:$PATH
USER 10001
# So that `docker compose exec repairwatch repairwatch status` finds the config.
WORKDIR /app/config
VOLUME /app/state
EXPOSE 9464
HEALTHCHECK --interval=15s --start-period=30s \
  CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:9464/healthz', timeout=5)"]
CMD ["repairwatch", "serve", "--auto", "--host", "0.0.0.0", "--port", "9464", "--log-json"]
