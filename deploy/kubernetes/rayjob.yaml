# One suite on a cluster of its own, which is deleted afterwards.
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: echelon-baselines, namespace: echelon}
spec:
  entrypoint: echelon suite baselines --out /results/baselines
  runtimeEnvYAML: |
    env_vars:
      RAY_JOB_STOP_WAIT_TIME_S: "60"  # for the runs of a stopped job to save
  backoffLimit: 2  # a retry gets a new cluster, and resumes the runs
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 60
  rayClusterSpec:
    rayVersion: 2.61.0
    authOptions: {mode: token, secretName: echelon-ray}
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams: {num-cpus: "0"}  # the head's cores are for Ray and the job's driver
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
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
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
