apiVersion: apps/v1
kind: Deployment
metadata:
  name: foldline
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: foldline}
  template:
    metadata:
      labels: {app.kubernetes.io/name: foldline}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8400"}
    spec:
      # The Service below would otherwise set FOLDLINE_PORT to a URL.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # Time for the preStop pause, and for the drain_seconds in which streams may finish.
      terminationGracePeriodSeconds: 140
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: foldline}
      containers:
        - name: foldline
          image: foldline
          envFrom:
            - configMapRef: {name: foldline}
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: foldline, key: redis-password}
            - name: FOLDLINE_STORE
              value: redis://:$(REDIS_PASSWORD)@foldline-redis:6379
            # Each replica would otherwise make a token of its own.
            - name: FOLDLINE_ADMIN_TOKEN
              valueFrom:
                secretKeyRef: {name: foldline, key: admin-token}
          ports:
            - {name: http, containerPort: 8400}
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          lifecycle:
            # The Service goes on sending new requests for a moment after a pod is told to stop.
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: foldline
spec:
  selector: {app.kubernetes.io/name: foldline}
  ports:
    - {name: http, port: 8400, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: foldline
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: foldline}
