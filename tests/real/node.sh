# The first process of a node: a control plane, containerd, a kubelet, kube-proxy and DNS. See nodes.py for its settings.
set -eu
cd "$FOLDER"
hostname "$NAME"
until ip link set eth0 up 2>/dev/null; do sleep 0.1; done
ip link set lo up
ip address add "$ADDRESS/24" dev eth0
ip route add default via "$GATEWAY"

for folder in /run /var/lib /var/log; do
  mount -t tmpfs tmpfs "$folder"
done
mount -t sysfs sysfs /sys
if [ -z "$HIERARCHIES" ]; then
  mount -t cgroup2 cgroup2 /sys/fs/cgroup
  mkdir /sys/fs/cgroup/init
  echo 1 >/sys/fs/cgroup/init/cgroup.procs
  sed 's/\b\w/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
else
  mount -t tmpfs tmpfs /sys/fs/cgroup
  for name in $HIERARCHIES; do
    mkdir "/sys/fs/cgroup/${name#name=}"
    mount -t cgroup -o "$(echo "$name" | sed 's/^name=/none,&/')" cgroup "/sys/fs/cgroup/${name#name=}"
  done
fi
# The kubelet would set these for the whole machine, unless it reads the values that it wants.
mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net
mount -o remount,bind,ro /proc/sys
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=$(mktemp -p /run)
  echo "${setting#*=}" >"$file"
  mount --bind "$file" "/proc/sys/${setting%=*}"
done
mount --make-rshared /
echo 1 >/proc/sys/net/ipv4/ip_forward

start() { "$@" >"logs/$1.log" 2>&1 & }
mkdir logs
for phase in certs kubeconfig; do
  kubeadm init phase $phase all --config kubeadm.json $([ $phase = certs ] || echo --kubeconfig-dir .) >>logs/kubeadm.log 2>&1
done

start containerd --config containerd.toml
start etcd --data-dir /var/lib/etcd --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379
start kube-apiserver --advertise-address "$ADDRESS" --etcd-servers http://127.0.0.1:2379 \
  --service-cluster-ip-range "$SERVICES" --authorization-mode Node,RBAC --client-ca-file pki/ca.crt \
  --tls-cert-file pki/apiserver.crt --tls-private-key-file pki/apiserver.key \
  --kubelet-client-certificate pki/apiserver-kubelet-client.crt --kubelet-client-key pki/apiserver-kubelet-client.key \
  --kubelet-preferred-address-types InternalIP --service-account-issuer https://kubernetes.default.svc \
  --service-account-key-file pki/sa.pub --service-account-signing-key-file pki/sa.key
until kubectl --kubeconfig super-admin.conf get --raw /readyz >/dev/null 2>&1; do sleep 1; done
start kube-controller-manager --kubeconfig super-admin.conf --leader-elect=false --secure-port 0 --root-ca-file pki/ca.crt \
  --service-account-private-key-file pki/sa.key --flex-volume-plugin-dir /var/lib/plugins
start kube-scheduler --kubeconfig super-admin.conf --leader-elect=false --secure-port 0
start kubelet --kubeconfig kubelet.conf --config kubelet.json --node-ip "$ADDRESS"
start kube-proxy --config kube-proxy.json
start coredns -conf Corefile
wait
