# Three processes of `word_count`. It needs a Secret `word-count` with the keys `secret` and `state`,
# and a claim `word-count-input` that all pods can read.
apiVersion: v1
kind: Service
metadata:
  name: word-count
spec:
  clusterIP: None
  # The pods must find each other before any is ready.
  publishNotReadyAddresses: true
  selector:
    app: word-count
  ports:
    - name: cluster
      port: 2101
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: word-count
spec:
  serviceName: word-count
  replicas: 3
  podManagementPolicy: Parallel
  # Old and new pods refuse each other, so delete them all together to update.
  updateStrategy:
    type: OnDelete
  selector:
    matchLabels:
      app: word-count
  template:
    metadata:
      labels:
        app: word-count
    spec:
      restartPolicy: Always
      terminationGracePeriodSeconds: 60
      containers:
        - name: word-count
          image: stormglass-word-count
          imagePullPolicy: IfNotPresent
          args: ["--follow", "--workers", "2", "--state", "$(STATE)", "/input/words.txt"]
          env:
            - name: STORMGLASS_HOSTS
              value: word-count-0.word-count:2101,word-count-1.word-count:2101,word-count-2.word-count:2101
            - name: STORMGLASS_PROCESS
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['apps.kubernetes.io/pod-index']
            - name: STORMGLASS_SECRET
              valueFrom:
                secretKeyRef: { name: word-count, key: secret }
            - name: STATE
              valueFrom:
                secretKeyRef: { name: word-count, key: state }
          ports:
            - name: cluster
              containerPort: 2101
          readinessProbe:
            tcpSocket:
              port: cluster
          volumeMounts:
            - name: input
              mountPath: /input
              readOnly: true
      volumes:
        - name: input
          persistentVolumeClaim:
            claimName: word-count-input
