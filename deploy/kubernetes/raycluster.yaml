# A standing cluster for `echelon submit`. It grows with the work, and outlives the loss of its head.
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: echelon, namespace: echelon}
spec:
  rayVersion: 2.61.0
  authOptions: {mode: token, secretName: echelon-ray}
  enableInTreeAutoscaling: true
  autoscalerOptions: {idleTimeoutSeconds: 120}
  gcsFaultToleranceOptions:
    redisAddress: echelon-redis:6379
    redisPassword:
      valueFrom:
        secretKeyRef: {name: echelon-redis, key: password}
  headGroupSpec:
    serviceType: ClusterIP
    rayStartParams: {num-cpus: "0"}  # the head's cores are for Ray and the jobs' drivers
    template:
      metadata:
        labels: {app: echelon-ray}
      spec:
        securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000, fsGroupChangePolicy: OnRootMismatch}
        containers:
          - name: ray-head
            image: echelon:0.2.0
            env:
              - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
              - name: ECHELON_REDIS_PASSWORD
                valueFrom:
                  secretKeyRef: {name: echelon-redis, key: password}
            resources:
              requests: {cpu: "2", memory: 8Gi}
              limits: {cpu: "2", memory: 8Gi}
            securityContext: {allowPrivilegeEscalation: false}
            volumeMounts:
              - {name: results, mountPath: /results}
        volumes:
          - name: results
            persistentVolumeClaim: {claimName: echelon-results}
  workerGroupSpecs:
    - groupName: cpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 8
      rayStartParams: {}
      template:
        metadata:
          labels: {app: echelon-ray}
        spec:
          securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000, fsGroupChangePolicy: OnRootMismatch}
          containers:
            - name: ray-worker
              image: echelon:0.2.0
              env:
                - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
              resources:
                requests: {cpu: "8", memory: 16Gi}
                limits: {cpu: "8", memory: 16Gi}
              securityContext: {allowPrivilegeEscalation: false}
              volumeMounts:
                - {name: results, mountPath: /results}
          volumes:
            - name: results
              persistentVolumeClaim: {claimName: echelon-results}
