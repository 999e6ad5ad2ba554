# Database 0 holds the head's state. Database 1 is free for `echelon suite --redis`.
apiVersion: v1
kind: Service
metadata: {name: echelon-redis, namespace: echelon}
spec:
  type: ClusterIP
  selector: {app: echelon-redis}
  ports:
    - {name: redis, port: 6379}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: echelon-redis, namespace: echelon}
spec:
  serviceName: echelon-redis
  replicas: 1
  selector:
    matchLabels: {app: echelon-redis}
  template:
    metadata:
      labels: {app: echelon-redis}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 999, fsGroup: 999}
      containers:
        - name: redis
          image: redis:7.4
          # Redis takes an empty password to mean none, so the shell refuses it.
          command: [sh, -c, 'exec redis-server --appendonly yes --requirepass "${REDIS_PASSWORD:?}"']
          workingDir: /data
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: echelon-redis, key: password}
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: redis}
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext: {allowPrivilegeEscalation: false}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 4Gi}
