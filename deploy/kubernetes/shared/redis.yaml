apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: foldline-redis
spec:
  serviceName: foldline-redis
  selector:
    matchLabels: {app.kubernetes.io/name: foldline-redis}
  template:
    metadata:
      labels: {app.kubernetes.io/name: foldline-redis}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsUser: 999, runAsGroup: 1000, fsGroup: 1000}
      containers:
        - name: redis
          image: redis:7.4-alpine
          args:
            - redis-server
            - --requirepass
            - $(REDIS_PASSWORD)
            - --appendonly
            - "yes"
            - --maxmemory
            - 1gb
            - --maxmemory-policy
            - volatile-lru
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: foldline, key: redis-password}
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            exec:
              command: [sh, -c, 'REDISCLI_AUTH="$REDIS_PASSWORD" redis-cli ping | grep -q PONG']
          livenessProbe:
            tcpSocket: {port: redis}
          resources:
            requests: {cpu: 100m, memory: 1280Mi}
            limits: {memory: 2Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 5Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: foldline-redis
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: foldline-redis}
  ports:
    - {name: redis, port: 6379}
