# foldline in the agent's own pod, with an SQLite store. Needs Kubernetes 1.29 or later.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [agent.yaml, network-policy.yaml]

images:
  - {name: foldline, newName: registry.example.com/foldline, newTag: 0.1.0}
  - {name: agent, newName: registry.example.com/your-agent, newTag: "1"}

configMapGenerator:
  - name: foldline
    literals:
      # Fill this in, as with https://api.openai.com/v1. foldline does not start without it.
      - FOLDLINE_UPSTREAM=
      - FOLDLINE_CACHE_MB=64
