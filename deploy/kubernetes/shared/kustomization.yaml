# One foldline for many agents, on Redis. Make its secret first, as docs/deploy.md shows.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [foldline.yaml, redis.yaml, network-policy.yaml]

images:
  - {name: foldline, newName: registry.example.com/foldline, newTag: 0.1.0}

configMapGenerator:
  - name: foldline
    literals:
      # Fill this in, as with https://api.openai.com/v1. foldline does not start without it.
      - FOLDLINE_UPSTREAM=
