# Written by scripts/chart.ts.
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    name: networkfunctions.core.loom.io
    labels:
      app.kubernetes.io/managed-by: kubectl-epp
  spec:
    group: core.loom.io
    scope: Namespaced
    names:
      kind: NetworkFunction
      listKind: NetworkFunctionList
      plural: networkfunctions
      singular: networkfunction
      shortNames:
        - nf
        - nfs
    versions:
      - name: v1alpha1
        served: true
        storage: true
        subresources:
          status: {}
        additionalPrinterColumns:
          - name: Target
            type: string
            jsonPath: .spec.targetName
          - name: Phase
            type: string
            jsonPath: .status.phase
          - name: Ready
            type: string
            jsonPath: .status.conditions[?(@.type=="Ready")].status
          - name: Age
            type: date
            jsonPath: .metadata.creationTimestamp
        schema:
          openAPIV3Schema:
            type: object
            description: One instance of a P4 program. Defined by kubectl-epp.
            required:
              - spec
            properties:
              spec:
                type: object
                required:
                  - p4File
                properties:
                  p4File:
                    type: string
                    minLength: 1
                    description: "The P4 program: in base64, or an http, https or s3 URL."
                  targetSelector:
                    description: The labels of the P4Targets that may run it.
                    type: object
                    additionalProperties:
                      type: string
                  targetName:
                    description: The P4Target that runs it. Loom's scheduler fills this in.
                    type: string
                  configRef:
                    description: Its configuration.
                    type: object
                    properties:
                      name:
                        type: string
                  controlPlane:
                    description: A pod that Loom runs beside the function.
                    type: object
                    required:
                      - image
                    properties:
                      image:
                        type: string
                        minLength: 1
                        description: The control plane's image.
                      imagePullPolicy:
                        default: IfNotPresent
                        type: string
                        enum:
                          - Always
                          - IfNotPresent
                          - Never
                      resources:
                        description: Requests and limits, as in a container.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      nodeName:
                        type: string
                      nodeSelector:
                        type: object
                        additionalProperties:
                          type: string
                      tolerations:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      affinity:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      extraEnv:
                        description: Environment variables, as in a container.
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      args:
                        type: array
                        items:
                          type: string
              status:
                type: object
                properties:
                  phase:
                    type: string
                    description: Pending, Running or Failed.
                  reason:
                    type: string
                    description: Why it is in that phase.
                  assignedIP:
                    type: string
                  observedGeneration:
                    type: integer
                  conditions:
                    type: array
                    description: The target's driver sets Ready.
                    items:
                      type: object
                      required:
                        - type
                        - status
                      properties:
                        type:
                          type: string
                        status:
                          type: string
                        reason:
                          type: string
                        message:
                          type: string
                        lastProbeTime:
                          type: string
                          format: date-time
                        lastTransitionTime:
                          type: string
                          format: date-time
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    name: networkfunctionreplicasets.scheduling.loom.io
    labels:
      app.kubernetes.io/managed-by: kubectl-epp
  spec:
    group: scheduling.loom.io
    scope: Namespaced
    names:
      kind: NetworkFunctionReplicaSet
      listKind: NetworkFunctionReplicaSetList
      plural: networkfunctionreplicasets
      singular: networkfunctionreplicaset
    versions:
      - name: v1alpha1
        served: true
        storage: true
        subresources:
          status: {}
        additionalPrinterColumns:
          - name: Desired
            type: integer
            jsonPath: .spec.replicas
          - name: Ready
            type: integer
            jsonPath: .status.readyReplicas
          - name: Available
            type: integer
            jsonPath: .status.availableReplicas
          - name: Age
            type: date
            jsonPath: .metadata.creationTimestamp
        schema:
          openAPIV3Schema:
            type: object
            description: Keeps a number of NetworkFunctions, made from a template. Defined by kubectl-epp.
            required:
              - spec
            properties:
              spec:
                type: object
                required:
                  - selector
                  - template
                x-kubernetes-validations:
                  - rule: has(self.template.metadata) && has(self.template.metadata.labels) && (has(self.selector.matchLabels) && size(self.selector.matchLabels) > 0 || has(self.selector.matchExpressions) && size(self.selector.matchExpressions) > 0) && (!has(self.selector.matchLabels) || self.selector.matchLabels.all(k, k in self.template.metadata.labels && self.template.metadata.labels[k] == self.selector.matchLabels[k])) && (!has(self.selector.matchExpressions) || self.selector.matchExpressions.all(e, (e.key in self.template.metadata.labels && (!has(e.values) || size(e.values) == 0 || self.template.metadata.labels[e.key] in e.values)) == (e.operator in ['In', 'Exists'])))
                    message: must select the template's labels, and not be empty; change one to fit the other
                    fieldPath: .selector
                properties:
                  replicas:
                    default: 1
                    description: How many functions to keep.
                    type: integer
                    minimum: 0
                    maximum: 10000
                  selector:
                    type: object
                    description: Which of its functions count. It must match the template's labels.
                    properties:
                      matchLabels:
                        type: object
                        maxProperties: 64
                        additionalProperties:
                          type: string
                          maxLength: 63
                      matchExpressions:
                        maxItems: 64
                        type: array
                        items:
                          type: object
                          required:
                            - key
                            - operator
                          x-kubernetes-validations:
                            - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                              message: In and NotIn need values, and Exists and DoesNotExist take none
                          properties:
                            key:
                              type: string
                              maxLength: 317
                            operator:
                              type: string
                              enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                            values:
                              maxItems: 64
                              type: array
                              items:
                                type: string
                                maxLength: 63
                  template:
                    type: object
                    required:
                      - spec
                    description: What a new function is made from. A change leaves existing ones alone.
                    properties:
                      metadata:
                        description: Each function gets these labels, annotations and finalizers. Its name is generated.
                        type: object
                        properties:
                          labels:
                            type: object
                            maxProperties: 64
                            additionalProperties:
                              type: string
                              maxLength: 63
                          annotations:
                            type: object
                            additionalProperties:
                              type: string
                          finalizers:
                            type: array
                            items:
                              type: string
                          name:
                            type: string
                          namespace:
                            type: string
                      spec:
                        type: object
                        required:
                          - p4File
                        properties:
                          p4File:
                            type: string
                            minLength: 1
                            description: "The P4 program: in base64, or an http, https or s3 URL."
                          targetSelector:
                            description: The labels of the P4Targets that may run it.
                            type: object
                            additionalProperties:
                              type: string
                          targetName:
                            description: The P4Target that runs it. Loom's scheduler fills this in.
                            type: string
                          configRef:
                            description: Its configuration.
                            type: object
                            properties:
                              name:
                                type: string
                          controlPlane:
                            description: A pod that Loom runs beside the function.
                            type: object
                            required:
                              - image
                            properties:
                              image:
                                type: string
                                minLength: 1
                                description: The control plane's image.
                              imagePullPolicy:
                                default: IfNotPresent
                                type: string
                                enum:
                                  - Always
                                  - IfNotPresent
                                  - Never
                              resources:
                                description: Requests and limits, as in a container.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              nodeName:
                                type: string
                              nodeSelector:
                                type: object
                                additionalProperties:
                                  type: string
                              tolerations:
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              affinity:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              extraEnv:
                                description: Environment variables, as in a container.
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              args:
                                type: array
                                items:
                                  type: string
                  minReadySeconds:
                    default: 0
                    description: How long a function must be Ready to be available.
                    type: integer
                    minimum: 0
                    maximum: 2147483647
              status:
                type: object
                properties:
                  replicas:
                    type: integer
                    description: Functions that are running and ready, and not being deleted.
                  fullyLabeledReplicas:
                    type: integer
                    description: Ready functions that have every label of the template.
                  readyReplicas:
                    type: integer
                    description: Functions that are Ready.
                  availableReplicas:
                    type: integer
                    description: Functions that have been Ready for minReadySeconds.
                  observedGeneration:
                    type: integer
                    description: The generation that this status describes.
                  conditions:
                    type: array
                    description: ReplicaFailure, while functions cannot be created or deleted.
                    items:
                      type: object
                      required:
                        - type
                        - status
                      properties:
                        type:
                          type: string
                        status:
                          type: string
                        reason:
                          type: string
                        message:
                          type: string
                        lastProbeTime:
                          type: string
                          format: date-time
                        lastTransitionTime:
                          type: string
                          format: date-time
