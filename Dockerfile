FROM python:3.11-slim-bookworm AS setup

RUN useradd --uid 1000 farm && install -d -o farm -g farm /home/farm /data /secrets /work
COPY docker/write-secrets.sh /

FROM setup

ENV HOME=/home/farm NPU_FARM_HOME=/data
WORKDIR /work
EXPOSE 8501
CMD ["farm", "serve", "--address", "0.0.0.0"]

COPY requirements.txt /src/
# git reads libraries named as PATH@REF, from folders that another user has mounted.
# The compiler, make and cmake build projects.
RUN apt-get update \
    && apt-get install -y --no-install-recommends cmake g++ git make \
    && rm -rf /var/lib/apt/lists/* \
    && git config --system safe.directory '*' \
    && pip install --no-cache-dir --no-deps -r /src/requirements.txt

COPY . /src
# First runs leave the compiled simulator and Ascend C headers in the home folder, for any user of the image.
# Findings (status 1) are no reason to fail the build.
RUN pip install --no-cache-dir --no-deps /src \
    && { NPU_FARM_HOME=/tmp/warm-up farm run smoke --op relu || [ $? = 1 ]; } \
    && NPU_FARM_HOME=/tmp/warm-up farm run --lib /src/examples/ascendc/softmax_custom --cases 8 \
    && rm -r /tmp/warm-up \
    && chmod -R a+rwX /home/farm

USER farm
