# Written by scripts/chart.ts.
f5epp:
  cluster:
    - apiGroups:
        - apiextensions.k8s.io
      resources:
        - customresourcedefinitions
      verbs:
        - get
        - list
        - watch
      resourceNames:
        - f5-epps.inference.k8s.f5.com
    - apiGroups:
        - k8s.f5.com
      resources:
        - cneinstances
      verbs:
        - list
        - watch
  watched:
    - apiGroups:
        - inference.k8s.f5.com
      resources:
        - f5-epps
      verbs:
        - get
        - list
        - watch
    - apiGroups:
        - inference.k8s.f5.com
      resources:
        - f5-epps/status
        - f5-epps/finalizers
      verbs:
        - update
    - apiGroups:
        - inference.networking.k8s.io
      resources:
        - inferencepools
      verbs:
        - get
        - list
        - watch
    - apiGroups:
        - inference.networking.x-k8s.io
      resources:
        - inferenceobjectives
        - inferencemodelrewrites
      verbs:
        - list
        - watch
    - apiGroups:
        - inference.networking.x-k8s.io
      resources:
        - inferenceobjectives/status
        - inferencemodelrewrites/status
      verbs:
        - update
    - apiGroups:
        - llm-d.ai
      resources:
        - inferenceobjectives
        - inferencemodelrewrites
      verbs:
        - list
        - watch
    - apiGroups:
        - llm-d.ai
      resources:
        - inferenceobjectives/status
        - inferencemodelrewrites/status
      verbs:
        - update
    - apiGroups:
        - ""
      resources:
        - serviceaccounts
        - configmaps
        - services
      verbs:
        - get
        - list
        - watch
        - create
        - patch
        - delete
    - apiGroups:
        - rbac.authorization.k8s.io
      resources:
        - roles
        - rolebindings
      verbs:
        - get
        - list
        - watch
        - create
        - patch
        - delete
    - apiGroups:
        - apps
      resources:
        - deployments
      verbs:
        - get
        - list
        - watch
        - create
        - patch
        - delete
    - apiGroups:
        - ""
      resources:
        - pods
      verbs:
        - list
        - watch
    - apiGroups:
        - coordination.k8s.io
      resources:
        - leases
      verbs:
        - get
        - create
        - update
        - delete
    - apiGroups:
        - ""
      resources:
        - events
      verbs:
        - create
  election:
    - apiGroups:
        - coordination.k8s.io
      resources:
        - leases
      verbs:
        - create
    - apiGroups:
        - coordination.k8s.io
      resources:
        - leases
      verbs:
        - get
        - update
      resourceNames:
        - kubectl-epp-controller
networkfunctionreplicaset:
  cluster: []
  watched:
    - apiGroups:
        - scheduling.loom.io
      resources:
        - networkfunctionreplicasets
      verbs:
        - get
        - list
        - watch
    - apiGroups:
        - scheduling.loom.io
      resources:
        - networkfunctionreplicasets/status
        - networkfunctionreplicasets/finalizers
      verbs:
        - update
    - apiGroups:
        - core.loom.io
      resources:
        - networkfunctions
      verbs:
        - list
        - watch
        - create
        - delete
    - apiGroups:
        - ""
      resources:
        - events
      verbs:
        - create
  election:
    - apiGroups:
        - coordination.k8s.io
      resources:
        - leases
      verbs:
        - create
    - apiGroups:
        - coordination.k8s.io
      resources:
        - leases
      verbs:
        - get
        - update
      resourceNames:
        - kubectl-epp-controller
f5epp,networkfunctionreplicaset:
  cluster:
    - apiGroups:
        - apiextensions.k8s.io
      resources:
        - customresourcedefinitions
      verbs:
        - get
        - list
        - watch
      resourceNames:
        - f5-epps.inference.k8s.f5.com
    - apiGroups:
        - k8s.f5.com
      resources:
        - cneinstances
      verbs:
        - list
        - watch
  watched:
    - apiGroups:
        - inference.k8s.f5.com
      resources:
        - f5-epps
      verbs:
        - get
        - list
        - watch
    - apiGroups:
        - inference.k8s.f5.com
      resources:
        - f5-epps/status
        - f5-epps/finalizers
      verbs:
        - update
    - apiGroups:
        - inference.networking.k8s.io
      resources:
        - inferencepools
      verbs:
        - get
        - list
        - watch
    - apiGroups:
        - inference.networking.x-k8s.io
      resources:
        - inferenceobjectives
        - inferencemodelrewrites
      verbs:
        - list
        - watch
    - apiGroups:
        - inference.networking.x-k8s.io
      resources:
        - inferenceobjectives/status
        - inferencemodelrewrites/status
      verbs:
        - update
    - apiGroups:
        - llm-d.ai
      resources:
        - inferenceobjectives
        - inferencemodelrewrites
      verbs:
        - list
        - watch
    - apiGroups:
        - llm-d.ai
      resources:
        - inferenceobjectives/status
        - inferencemodelrewrites/status
      verbs:
        - update
    - apiGroups:
        - ""
      resources:
        - serviceaccounts
        - configmaps
        - services
      verbs:
        - get
        - list
        - watch
        - create
        - patch
        - delete
    - apiGroups:
        - rbac.authorization.k8s.io
      resources:
        - roles
        - rolebindings
      verbs:
        - get
        - list
        - watch
        - create
        - patch
        - delete
    - apiGroups:
        - apps
      resources:
        - deployments
      verbs:
        - get
        - list
        - watch
        - create
        - patch
        - delete
    - apiGroups:
        - ""
      resources:
        - pods
      verbs:
        - list
        - watch
    - apiGroups:
        - coordination.k8s.io
      resources:
        - leases
      verbs:
        - get
        - create
        - update
        - delete
    - apiGroups:
        - scheduling.loom.io
      resources:
        - networkfunctionreplicasets
      verbs:
        - get
        - list
        - watch
    - apiGroups:
        - scheduling.loom.io
      resources:
        - networkfunctionreplicasets/status
        - networkfunctionreplicasets/finalizers
      verbs:
        - update
    - apiGroups:
        - core.loom.io
      resources:
        - networkfunctions
      verbs:
        - list
        - watch
        - create
        - delete
    - apiGroups:
        - ""
      resources:
        - events
      verbs:
        - create
  election:
    - apiGroups:
        - coordination.k8s.io
      resources:
        - leases
      verbs:
        - create
    - apiGroups:
        - coordination.k8s.io
      resources:
        - leases
      verbs:
        - get
        - update
      resourceNames:
        - kubectl-epp-controller
