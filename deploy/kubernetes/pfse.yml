# Workers for a Kafka that you already have. Set the image and the broker, then `kubectl apply -f` this file.
# Workers keep nothing on disk, and more of them than the input topic has partitions only stand by.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pfse
spec:
  replicas: 2
  selector:
    matchLabels: {app: pfse}
  template:
    metadata:
      labels: {app: pfse}
    spec:
      # Links to a service named pfse would be PFSE_* variables, which are settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # Long enough to finish a step and commit it.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: pfse:0.3.0
          args: [serve]
          env:
            - {name: PFSE_BROKER, value: "kafka:9092"}
            # The default follows the node's cores, not the pod's share of them.
            - {name: PFSE_THREADS, value: "2"}
          ports:
            - {name: web, containerPort: 6066}
          startupProbe:
            httpGet: {path: /-/healthy, port: web}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /-/healthy, port: web}
            periodSeconds: 15
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /-/ready, port: web}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 2Gi}
          # Numba reads its cache only from a folder that it can write, so the file system is not read-only.
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
---
# Gives Prometheus every worker's address, ready or not.
apiVersion: v1
kind: Service
metadata:
  name: pfse
  labels: {app: pfse}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: pfse}
  ports:
    - {name: web, port: 6066, targetPort: web}
