# Every list is left to Ray.
cluster_name: small
provider: {type: gcp, region: us-west1, availability_zone: us-west1-a, project_id: null}
