# Eight shards on six workers. See docs/cluster.md. Build the image, and make the secret first:
#
#     docker build -f deploy/Dockerfile --build-arg EXTRAS=avro,cluster -t oddpair-cluster:0.1.0 .
#     kubectl create secret generic oddpair --from-file=password --from-file=ca.pem --from-file=token
apiVersion: v1
kind: Service
metadata:
  name: oddpair-worker
  labels: {app.kubernetes.io/name: oddpair-worker}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: oddpair-worker}
  ports:
    - {name: http, port: 9464, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: oddpair-worker
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: oddpair-worker}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: oddpair-worker
spec:
  serviceName: oddpair-worker
  # Change it at any time, up to the shards plus three. Further workers stand by.
  replicas: 6
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: oddpair-worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: oddpair-worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: oddpair
          image: oddpair-cluster:0.1.0
          args: [serve]
          env:
            - {name: ODDPAIR_BROKERS, value: "kafka:9093"}
            - {name: ODDPAIR_TOPIC, value: records}
            - {name: ODDPAIR_SHARDS, value: "8"}
            - {name: ODDPAIR_MEMORY, value: 1GiB}
            - {name: ODDPAIR_HISTORY, value: 90d}
            - {name: ODDPAIR_EXAMPLES, value: none}
            - {name: ODDPAIR_SASL, value: SCRAM-SHA-512}
            - {name: ODDPAIR_SASL_USER, value: oddpair}
            - {name: ODDPAIR_SASL_PASSWORD_FILE, value: /etc/oddpair/password}
            - {name: ODDPAIR_TLS_CA, value: /etc/oddpair/ca.pem}
            - {name: ODDPAIR_TOKEN_FILE, value: /etc/oddpair/token}
          ports:
            - {name: http, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          # --memory is for each stage and for the page, and a worker has up to two stages while
          # another is away. The intake's process takes a little more.
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/oddpair}
            - {name: scratch, mountPath: /tmp}
            - {name: secrets, mountPath: /etc/oddpair, readOnly: true}
      volumes:
        - {name: scratch, emptyDir: {}}
        - {name: secrets, secret: {secretName: oddpair, defaultMode: 0440}}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
