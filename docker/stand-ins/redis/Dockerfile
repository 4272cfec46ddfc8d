# Stands in for the official redis image: its user, data folder and entry point.
ARG BASE
FROM $BASE
RUN groupadd --system --gid 999 redis \
    && useradd --system --uid 999 --gid redis redis \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends redis-tools \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt \
    && ln -s /usr/bin/redis-check-rdb /usr/local/bin/redis-server \
    && install -d -o redis -g redis /data
COPY docker-entrypoint.sh /usr/local/bin/
VOLUME /data
WORKDIR /data
EXPOSE 6379
ENTRYPOINT ["docker-entrypoint.sh"]
CMD ["redis-server"]
