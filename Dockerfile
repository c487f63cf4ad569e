FROM python:3.15-slim AS build
RUN pip install --no-cache-dir uv==0.14.1
ENV UV_PROJECT_ENVIRONMENT=/app UV_COMPILE_BYTECODE=1 UV_LINK_MODE=copy UV_PYTHON_DOWNLOADS=never
WORKDIR /src
# The dependencies come first, so that a change to the code leaves their layer cached.
COPY pyproject.toml uv.lock ./
RUN uv sync --locked --no-default-groups --no-install-project
COPY README.md LICENSE ./
COPY proxy proxy
COPY storage storage
RUN uv sync --locked --no-default-groups --no-editable

FROM python:3.15-slim
COPY --from=build /app /app
RUN install -d -o 65532 -g 65532 -m 700 /data
ENV PATH=/app/bin:$PATH XDG_DATA_HOME=/data FOLDLINE_HOST=0.0.0.0 FOLDLINE_REQUIRE_UPSTREAM=true
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
VOLUME /data
EXPOSE 8400
HEALTHCHECK --interval=10s --timeout=5s --start-period=20s CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.getenv('FOLDLINE_PORT') or 8400)); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["foldline"]
CMD ["serve"]
