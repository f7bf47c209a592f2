# Build from the repository's root: docker build -f docker/Dockerfile -t feedmill .
FROM apache/airflow:slim-3.4.1

COPY --chown=airflow:root pyproject.toml constraints.txt README.md /opt/feedmill/
COPY --chown=airflow:root api /opt/feedmill/api
COPY --chown=airflow:root dags /opt/feedmill/dags
COPY --chown=airflow:root feeds /opt/feedmill/feeds
COPY --chown=airflow:root plugins /opt/feedmill/plugins

# Naming the image's own version fails the build if the pins want another.
RUN pip install --no-cache-dir -c /opt/feedmill/constraints.txt \
    "apache-airflow==${AIRFLOW_VERSION}" "/opt/feedmill[celery]"
