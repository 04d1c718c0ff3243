name: kubeadm-worker
description: Joins a Debian or Ubuntu machine to a kubeadm cluster, and waits until its Node is Ready.
steps:
  - name: supported system
    run: |
      # shellcheck source=/dev/null
      . /etc/os-release
      case "$ID" in
        debian | ubuntu) echo "$PRETTY_NAME" ;;
        *) echo "This recipe is for Debian and Ubuntu, not $ID."; exit 1 ;;
      esac
      [ -d /run/systemd/system ] || { echo "The kubelet needs systemd."; exit 1; }

  - name: kernel settings
    check: test -e /etc/sysctl.d/90-nodeyard.conf && test "$(sysctl -n net.ipv4.ip_forward)" = 1
    run: |
      printf '%s\n' overlay br_netfilter >/etc/modules-load.d/nodeyard.conf
      modprobe -a overlay br_netfilter
      printf '%s = 1\n' net.ipv4.ip_forward net.bridge.bridge-nf-call-iptables net.bridge.bridge-nf-call-ip6tables >/etc/sysctl.d/90-nodeyard.conf
      sysctl -p /etc/sysctl.d/90-nodeyard.conf

  - name: swap off
    check: test "$(wc -l </proc/swaps)" -le 1
    run: |
      swapoff -a
      sed -i.before-nodeyard -E 's/^([^#].*[[:space:]]swap[[:space:]].*)$/# \1/' /etc/fstab

  - name: containerd
    check: systemctl is-active --quiet containerd && grep -q 'SystemdCgroup = true' /etc/containerd/config.toml
    run: |
      if ! command -v containerd; then
        apt-get update
        DEBIAN_FRONTEND=noninteractive apt-get install -y containerd
      fi
      mkdir -p /etc/containerd
      [ ! -e /etc/containerd/config.toml ] || cp /etc/containerd/config.toml /etc/containerd/config.toml.before-nodeyard
      containerd config default | sed -e 's/SystemdCgroup = false/SystemdCgroup = true/' -e 's|/usr/lib/cni|/opt/cni/bin|' >/etc/containerd/config.toml
      systemctl enable containerd
      systemctl restart containerd
    timeoutSeconds: 600

  - name: kubelet and kubeadm
    check: kubeadm version -o short | grep -qF "v$NODEYARD_KUBERNETES_MINOR." && kubelet --version | grep -qF " v$NODEYARD_KUBERNETES_MINOR."
    run: |
      export DEBIAN_FRONTEND=noninteractive
      repository="https://pkgs.k8s.io/core:/stable:/v${NODEYARD_KUBERNETES_MINOR:?The version of the cluster is unknown.}/deb/"
      apt-get update
      apt-get install -y ca-certificates curl
      mkdir -p /etc/apt/keyrings
      curl -fsSL -o /etc/apt/keyrings/kubernetes.asc "${repository}Release.key"
      echo "deb [signed-by=/etc/apt/keyrings/kubernetes.asc] $repository /" >/etc/apt/sources.list.d/kubernetes.list
      apt-get update
      apt-get install -y --allow-downgrades --allow-change-held-packages "kubelet=$NODEYARD_KUBERNETES_MINOR.*" "kubeadm=$NODEYARD_KUBERNETES_MINOR.*"
      apt-mark hold kubelet kubeadm
      systemctl enable kubelet
    timeoutSeconds: 900

  - name: join
    needs: joinToken
    check: test -e /etc/kubernetes/kubelet.conf
    run: |
      kubeadm join "$NODEYARD_JOIN_SERVER" --token "$NODEYARD_JOIN_TOKEN" --discovery-token-ca-cert-hash "$NODEYARD_JOIN_CA_HASH" --node-name "$NODEYARD_HOST"
    timeoutSeconds: 600

  - name: node ready
    await: node
    timeoutSeconds: 600
