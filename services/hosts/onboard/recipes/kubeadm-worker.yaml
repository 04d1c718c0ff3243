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
    check: test "$(wc -l </proc/swaps)" -le 1 && test "$(systemctl is-enabled swap.target)" = masked
    run: |
      # systemd also turns on swap that fstab doesn't name, such as a partition of that type.
      systemctl mask swap.target
      swapoff -a
      sed -i.before-nodeyard -E 's/^([^#].*[[:space:]]swap[[:space:]].*)$/# \1/' /etc/fstab

  - name: containerd
    check: systemctl is-active --quiet containerd && containerd config dump | grep -q 'SystemdCgroup = true'
    run: |
      if ! command -v containerd; then
        apt-get update
        DEBIAN_FRONTEND=noninteractive apt-get install -y containerd
      fi
      config=/etc/containerd/config.toml
      mkdir -p /etc/containerd
      if [ -e "$config" ] && [ ! -e "$config.before-nodeyard" ]; then cp "$config" "$config.before-nodeyard"; fi
      # containerd 1 and 2 both read version 2. Their printed defaults differ, so those are not edited.
      cat >"$config" <<'CONFIG'
      version = 2

      [plugins."io.containerd.grpc.v1.cri".cni]
        bin_dir = "/opt/cni/bin"

      [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
        runtime_type = "io.containerd.runc.v2"

      [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
        SystemdCgroup = true
      CONFIG
      containerd config dump | grep 'SystemdCgroup = true' || { echo "This containerd did not take SystemdCgroup from $config."; exit 1; }
      systemctl enable containerd
      systemctl restart containerd
    timeoutSeconds: 600

  - name: kubelet and kubeadm
    check: kubeadm version -o short | grep -qF "v$NODEYARD_KUBERNETES_MINOR." && kubelet --version | grep -qF " v$NODEYARD_KUBERNETES_MINOR."
    run: |
      export DEBIAN_FRONTEND=noninteractive
      minor=${NODEYARD_KUBERNETES_MINOR:?The version of the cluster is unknown.}
      list=/etc/apt/sources.list.d/kubernetes.list
      # A list that apt rejects fails every later update on the machine.
      give_up() {
        rm -f "$list"
        echo "$1 $NODEYARD_KUBERNETES_APT_URL, for the reason above. $list is removed."
        exit 1
      }
      rm -f "$list"
      apt-get update
      apt-get install -y ca-certificates curl
      mkdir -p /etc/apt/keyrings
      curl -fsSL -o /etc/apt/keyrings/kubernetes.asc "${NODEYARD_KUBERNETES_APT_URL}Release.key" || give_up "No key could be fetched from"
      echo "deb [signed-by=/etc/apt/keyrings/kubernetes.asc] $NODEYARD_KUBERNETES_APT_URL /" >"$list"
      apt-get update -o Dir::Etc::SourceList="$list" -o Dir::Etc::SourceParts=- -o APT::Get::List-Cleanup=false -o APT::Update::Error-Mode=any ||
        give_up "apt rejects the repository"
      apt-get install -y --allow-downgrades --allow-change-held-packages "kubelet=$minor.*" "kubeadm=$minor.*"
      apt-mark hold kubelet kubeadm
      systemctl enable kubelet
    timeoutSeconds: 900

  - name: join
    needs: joinToken
    # A kubelet writes its kubeconfig before it has been given the certificate that it names there.
    check: |
      certificate=$(sed -n 's/^ *client-certificate: *//p' /etc/kubernetes/kubelet.conf)
      test -z "$certificate" || test -e "$certificate"
    run: |
      [ ! -e /etc/kubernetes/pki/ca.key ] || { echo "This machine has /etc/kubernetes/pki/ca.key, so it belongs to a control plane."; exit 1; }
      for leftover in /etc/kubernetes/pki/ca.crt /etc/kubernetes/kubelet.conf /etc/kubernetes/bootstrap-kubelet.conf; do
        if [ -e "$leftover" ]; then
          systemctl stop kubelet
          echo "Removing $leftover, which a failed join has left."
          rm "$leftover"
        fi
      done
      kubeadm join "$NODEYARD_JOIN_SERVER" --token "$NODEYARD_JOIN_TOKEN" --discovery-token-ca-cert-hash "$NODEYARD_JOIN_CA_HASH" --node-name "$NODEYARD_HOST"
    timeoutSeconds: 600

  - name: node ready
    await: node
    timeoutSeconds: 600
