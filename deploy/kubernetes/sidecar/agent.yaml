apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: agent}
  template:
    metadata:
      labels: {app.kubernetes.io/name: agent}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8400"}
    spec:
      # A Service named foldline would otherwise set FOLDLINE_PORT to a URL.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 140
      initContainers:
        # With this restart policy it is ready before the agent starts, and stops after it.
        - name: foldline
          restartPolicy: Always
          image: foldline
          envFrom:
            - configMapRef: {name: foldline}
          ports:
            - {name: foldline, containerPort: 8400}
          startupProbe:
            httpGet: {path: /readyz, port: 8400}
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: 8400}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 768Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: foldline-data, mountPath: /data}
            - {name: foldline-tmp, mountPath: /tmp}
      containers:
        - name: agent
          image: agent
          env:
            - {name: OPENAI_BASE_URL, value: "http://127.0.0.1:8400/v1"}
      volumes:
        - {name: foldline-data, emptyDir: {}}
        - {name: foldline-tmp, emptyDir: {}}
