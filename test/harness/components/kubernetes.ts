import { fromConda } from "../installers.ts";

export default {
  provides: ["etcd", "kube-apiserver", "kube-controller-manager", "kubectl"],
  ...fromConda("kubernetes-1.34", ["etcd", "kubernetes-server=1.34", "kubernetes-client=1.34"]),
};
