FROM python:3.12-slim AS build
RUN pip install --no-cache-dir uv
ENV UV_PROJECT_ENVIRONMENT=/opt/nextsym UV_COMPILE_BYTECODE=1
WORKDIR /source
COPY pyproject.toml uv.lock README.md ./
RUN uv sync --frozen --no-dev --no-install-project
COPY nextsym nextsym
COPY worker worker
COPY app app
RUN uv sync --frozen --no-dev --no-editable

FROM python:3.12-slim
RUN useradd --create-home --uid 10001 nextsym
COPY --from=build /opt/nextsym /opt/nextsym
USER 10001
WORKDIR /home/nextsym
# Kernels are compiled for the building machine's CPU type. On another they compile again at start.
ENV PATH=/opt/nextsym/bin:$PATH NUMBA_CACHE_DIR=/home/nextsym/kernels
RUN python -m nextsym_worker.warmup
# With no Redis, named models are kept here.
ENV NEXTSYM_DATA_DIR=/home/nextsym/data
RUN mkdir -m 700 data
VOLUME /home/nextsym/data
EXPOSE 8000
ENTRYPOINT ["nextsym"]
CMD ["serve", "--host", "0.0.0.0"]
