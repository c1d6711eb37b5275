{{- $it := list . "apiserver" dict -}}
{{- $etcd := list -}}
{{- range include "nova.members" . | int | until }}
{{- $etcd = append $etcd (printf "https://etcd-%d.etcd.%s.svc:2379" . $.Release.Namespace) }}
{{- end -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "nova.metadata" $it | nindent 2 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  {{- range $key := list "loadBalancerClass" "loadBalancerSourceRanges" }}
  {{- with get $.Values.service $key }}
  {{ $key }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  selector: {{- include "nova.selector" $it | nindent 4 }}
  ports:
    - name: https
      port: {{ .Values.service.port }}
      targetPort: https
      {{- with .Values.service.nodePort }}
      nodePort: {{ . }}
      {{- end }}
---
{{ include "nova.deployment" $it }}
  template:
    {{- include "nova.pod" $it | nindent 4 }}
      # The API server exits if etcd does not answer within 20 seconds, and a first volume or image can take longer.
      initContainers:
        - name: wait-for-etcd
          {{- include "nova.container" .Values.apiserver | nindent 10 }}
          image: {{ include "nova.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [tini, --, bash, -c]
          args: ["until timeout 5 bash -c ': </dev/tcp/etcd.{{ .Release.Namespace }}.svc/2379'; do sleep 1; done"]
      containers:
        - name: apiserver
          image: {{ quote .Values.apiserver.image }}
          command: [kube-apiserver]
          args:
            - --bind-address=0.0.0.0
            - --advertise-address=$(POD_IP)
            - --secure-port=6443
            # No pod runs on the hub to use its own Service.
            - --endpoint-reconciler-type=none
            - --tls-cert-file=/etc/nova/server.crt
            - --tls-private-key-file=/etc/nova/server.key
            - --client-ca-file=/etc/nova/ca.crt
            - --authentication-config=/etc/nova/authentication.yaml
            - --authorization-mode=ABAC,RBAC
            - --authorization-policy-file=/etc/nova/administrators.jsonl
            - --encryption-provider-config=/etc/nova/encryption.yaml
            - --etcd-servers={{ join "," $etcd }}
            - --etcd-cafile=/etc/nova/etcd-ca.crt
            - --etcd-certfile=/etc/nova/etcd-client.crt
            - --etcd-keyfile=/etc/nova/etcd-client.key
            - --service-account-issuer=https://kubernetes.default.svc
            - --service-account-key-file=/etc/nova/tokens.key
            - --service-account-signing-key-file=/etc/nova/tokens.key
            - --profiling=false
            # Time for the Service to stop sending connections here, and then an end to the watches.
            - --shutdown-delay-duration=10s
            - --shutdown-watch-termination-grace-period=5s
            {{- include "nova.args" (.Files.Get "hub-flags.json" | fromJson).apiserver | indent 12 | trimAll " " }}
            {{- include "nova.args" .Values.apiserver.extraArgs | indent 12 | trimAll " " }}
          env: {{- include "nova.podIdentity" . | nindent 12 }}
          ports:
            - {name: https, containerPort: 6443}
          {{- $alive := "{path: '/livez?exclude=etcd', port: https, scheme: HTTPS}" }}
          startupProbe: {httpGet: {{ $alive }}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 150}
          livenessProbe: {httpGet: {{ $alive }}, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: https, scheme: HTTPS}, periodSeconds: 5, timeoutSeconds: 5}
          resources: {{ toJson .Values.apiserver.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # The image's program has this file capability, and cannot be executed without it.
            capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}
          volumeMounts:
            - {name: secret, mountPath: /etc/nova, readOnly: true}
      volumes:
        - {name: secret, secret: {secretName: apiserver, defaultMode: 288}}
