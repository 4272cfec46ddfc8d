# Stands in for the official python image: python and pip under /usr/local, run as root.
ARG BASE
FROM $BASE
COPY host-certificates.crt /etc/ssl/
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends python3-venv netbase tzdata \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt \
    && python3 -m venv /usr/local
ENV LANG=C.UTF-8 \
    PATH=/usr/local/bin:/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin \
    PIP_CERT=/etc/ssl/host-certificates.crt \
    SSL_CERT_FILE=/etc/ssl/host-certificates.crt
CMD ["python3"]
