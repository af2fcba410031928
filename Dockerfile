ARG PYTHON=python:3.13.7-slim-trixie

FROM ${PYTHON} AS build
# PyMaxflow has no wheel for Linux on Arm.
RUN apt-get update && apt-get install -y --no-install-recommends g++ && rm -rf /var/lib/apt/lists/*
RUN python -m venv /opt/segcore
WORKDIR /src
COPY requirements/runtime.txt .
RUN /opt/segcore/bin/pip install --no-cache-dir --require-hashes --no-deps -r runtime.txt
COPY pyproject.toml README.md ./
COPY segcore segcore
COPY worker worker
COPY app app
RUN /opt/segcore/bin/pip install --no-cache-dir --no-deps .

FROM ${PYTHON}
RUN useradd --uid 10001 --create-home segcore && install -d -o segcore /data
COPY --from=build /opt/segcore /opt/segcore
ENV PATH=/opt/segcore/bin:$PATH SEGCORE_DATA_DIR=/data NUMBA_CACHE_DIR=/home/segcore/kernels
USER 10001
WORKDIR /data
# On a processor of another kind the kernels are compiled again, before the first job.
RUN python -c "from segcore.warm import warm_up; warm_up()"
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=8s --start-period=30s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
ENTRYPOINT ["segcore"]
CMD ["serve", "--host=0.0.0.0"]
