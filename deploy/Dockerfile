# From the repository's root: docker build -f deploy/Dockerfile -t echelon:0.2.0 .
FROM python:3.14-slim-bookworm

# "cpu", or a CUDA build that download.pytorch.org has for this torch, such as "cu130".
ARG TORCH=cpu
ENV PIP_NO_CACHE_DIR=1 PYTHONUNBUFFERED=1 RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0

# Some of KubeRay's health checks call wget.
RUN apt-get update && apt-get install -y --no-install-recommends wget && rm -r /var/lib/apt/lists/*

COPY constraints.txt /opt/echelon/
RUN pip install --index-url "https://download.pytorch.org/whl/${TORCH}" "$(grep '^torch==' /opt/echelon/constraints.txt)"

COPY . /opt/echelon/
RUN pip install --constraint /opt/echelon/constraints.txt /opt/echelon && useradd --create-home --uid 1000 echelon

USER 1000
WORKDIR /home/echelon
CMD ["echelon", "--help"]
