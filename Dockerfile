FROM python:3.11-slim-bookworm

COPY requirements.txt /src/
# git reads libraries named as PATH@REF, from folders that another user has mounted.
RUN apt-get update \
    && apt-get install -y --no-install-recommends git \
    && rm -rf /var/lib/apt/lists/* \
    && git config --system safe.directory '*' \
    && useradd --create-home --uid 1000 farm \
    && install -d -o farm -g farm /data /secrets /work \
    && pip install --no-cache-dir --no-deps -r /src/requirements.txt

COPY . /src
# The smoke run leaves numba's compiled code in the user's cache. Findings (status 1) do not fail the build.
RUN pip install --no-cache-dir --no-deps /src \
    && runuser -u farm -- sh -c 'cd && NPU_FARM_HOME=warm-up farm run smoke; [ $? -le 1 ] && rm -r warm-up'

USER farm
WORKDIR /work
ENV NPU_FARM_HOME=/data
EXPOSE 8501
CMD ["farm", "serve", "--address", "0.0.0.0"]
