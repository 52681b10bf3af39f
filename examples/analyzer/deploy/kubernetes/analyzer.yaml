# One replica, on SQLite. It needs a Secret named analyzer, with the key
# webhook-secret: see docs/analyzer/deploy.md.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: analyzer
  namespace: analyzer
spec:
  replicas: 1 # More than one needs DATABASE_URL and REDIS_URL.
  serviceName: analyzer
  selector:
    matchLabels:
      app.kubernetes.io/name: analyzer
  template:
    metadata:
      labels:
        app.kubernetes.io/name: analyzer
    spec:
      serviceAccountName: analyzer
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60 # to drain, and to send the digests
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: analyzer
          image: breakwater-analyzer:local # Replace this with the image that you pushed.
          args: [serve]
          env:
            - name: LISTEN_HOST
              value: 0.0.0.0
            - name: DATA_DIR
              value: /data
            - name: WEBHOOK_SECRET_FILE
              value: /secrets/webhook-secret
          envFrom:
            - configMapRef:
                name: analyzer # Your own settings, which applying these files leaves alone.
                optional: true
          ports:
            - name: http
              containerPort: 8080
            - name: metrics
              containerPort: 9101
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 192Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            - {name: secrets, mountPath: /secrets, readOnly: true}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 1Gi}
        - name: secrets
          secret:
            secretName: analyzer
            defaultMode: 0440
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 5Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: analyzer
  namespace: analyzer
  labels:
    app.kubernetes.io/name: analyzer
spec:
  selector:
    app.kubernetes.io/name: analyzer
  ports:
    - {name: http, port: 8080, targetPort: http}
    - {name: metrics, port: 9101, targetPort: metrics}
