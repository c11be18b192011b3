FROM python:3.12-slim AS build
WORKDIR /source
COPY . .
# The constraints are the versions that the tests ran with.
RUN python -m venv /opt/vigilo \
    && /opt/vigilo/bin/pip install --no-cache-dir --constraint requirements-dev.txt ".[postgres,wasm]"

FROM python:3.12-slim
RUN useradd --create-home --uid 1000 vigilo
COPY --from=build /opt/vigilo /opt/vigilo
ENV PATH=/opt/vigilo/bin:$PATH PYTHONUNBUFFERED=1
USER 1000
WORKDIR /home/vigilo
ENTRYPOINT ["vigilo"]
CMD ["worker", "start"]
