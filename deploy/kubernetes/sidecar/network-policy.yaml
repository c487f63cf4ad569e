# The agent uses the pod's loopback, so only Prometheus needs a way in. If the agent serves ports
# of its own, add them here.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: agent
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: agent}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports: [{port: 8400}]
