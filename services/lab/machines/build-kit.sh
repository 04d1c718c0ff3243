#!/bin/sh
# Builds what guests start from: a bare Debian disk with its kernel, and two package repositories.
# Usage: build-kit.sh FOLDER KUBERNETES_BINARIES KUBERNETES_VERSION
set -eu
PATH="$PATH:/usr/sbin:/sbin"
binaries=$2
version=$3
cd "$1"

build_root() {
	debootstrap --variant=minbase \
		--include=systemd,systemd-sysv,udev,dbus,kmod,openssh-server,linux-image-cloud-amd64,iproute2,procps,ca-certificates,curl,busybox-static \
		bookworm root
	cp root/boot/vmlinuz-* kernel
	cp root/bin/busybox busybox
	# Guests get their kernel from QEMU, and their name and address from its command line.
	rm root/boot/vmlinuz-* root/boot/initrd.img-* root/etc/hostname
	: >root/etc/machine-id
	systemctl --root=root enable systemd-networkd systemd-network-generator
	echo '/dev/vda1 / ext4 defaults 0 0' >root/etc/fstab

	ssh-keygen -q -t ed25519 -N '' -f login_key
	install -D -m 600 login_key.pub root/root/.ssh/authorized_keys
	cp root/etc/ssh/ssh_host_ed25519_key.pub host_key.pub
	# These make a login quick on an emulated processor.
	printf '%s\n' 'UsePAM no' 'HostKey /etc/ssh/ssh_host_ed25519_key' >root/etc/ssh/sshd_config.d/lab.conf
}

# Debian's initrd runs udev, which takes an emulated processor twenty seconds. This one only loads the drivers.
make_initrd() {
	mkdir -p small/dev small/root
	cp busybox small
	drivers='virtio virtio_ring virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci virtio_blk virtio-rng failover net_failover virtio_net'
	for driver in $drivers; do
		find root/usr/lib/modules -name "$driver.ko" -exec cp {} small ';'
	done
	install -m 755 /dev/stdin small/init <<-INIT
		#!/busybox sh
		for driver in $drivers; do /busybox insmod "/\$driver.ko"; done
		/busybox mount -t devtmpfs devtmpfs /dev
		/busybox mount -t ext4 /dev/vda1 /root
		exec /busybox switch_root /root /sbin/init
	INIT
	(cd small && find . | ./busybox cpio -o -H newc) >initrd
	rm -r small
}

# Each unit, generator and udev rule costs time at every boot.
remove_unused_startup() {
	systemctl --root=root mask getty.target apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer fstrim.timer \
		e2scrub_reap.service systemd-networkd-wait-online.service systemd-journal-flush.service systemd-random-seed.service \
		systemd-update-utmp.service systemd-update-utmp-runlevel.service systemd-binfmt.service proc-sys-fs-binfmt_misc.automount \
		kmod-static-nodes.service modprobe@.service dev-hugepages.mount dev-mqueue.mount \
		sys-fs-fuse-connections.mount sys-kernel-config.mount sys-kernel-debug.mount sys-kernel-tracing.mount
	find root/usr/lib/systemd/system-generators -type f ! -name '*-fstab-*' ! -name '*-gpt-auto-*' -delete
	find root/usr/lib/udev/rules.d -type f ! -name '50-udev-default.*' ! -name '60-persistent-storage.*' ! -name '99-systemd.*' -delete
	install -D -m 644 /dev/stdin root/etc/systemd/system/systemd-udev-trigger.service.d/lab.conf <<-'UNIT'
		[Service]
		ExecStart=
		ExecStart=udevadm trigger --action=add --subsystem-match=block --subsystem-match=net
	UNIT
}

# Debian's packages are fetched and not installed, so that a recipe has to install them.
fetch_debian_packages() {
	mkdir -p packages/debian
	chroot root apt-get clean
	chroot root apt-get update
	chroot root apt-get install --yes --download-only --no-install-recommends containerd containernetworking-plugins iptables conntrack ethtool
	# An emulated processor takes minutes to unpack xz.
	for package in root/var/cache/apt/archives/*.deb; do
		dpkg-deb --raw-extract "$package" unpacked
		dpkg-deb -Zzstd -z3 --build unpacked packages/debian
		rm -r unpacked "$package"
	done
	rm -r root/var/lib/apt/lists/*
	echo 'deb [trusted=yes] http://192.0.2.1/debian/ /' >root/etc/apt/sources.list
	echo 'nameserver 192.0.2.1' >root/etc/resolv.conf
	echo 'Acquire::Languages "none";' >root/etc/apt/apt.conf.d/lab
	list_packages packages/debian
}

list_packages() (
	cd "$1"
	apt-ftparchive --no-md5 --no-sha1 --no-sha512 packages . >Packages
)

# Usage: make_package NAME DEPENDENCIES, with its files in the folder NAME.
make_package() {
	mkdir "$1/DEBIAN"
	printf 'Package: %s\nVersion: %s-1\nArchitecture: amd64\nDepends: %s\nMaintainer: Nodeyard\nDescription: %s for the lab\n' "$1" "$version" "$2" "$1" >"$1/DEBIAN/control"
	dpkg-deb -Zzstd -z3 --build "$1" packages/kubernetes
	rm -r "$1"
}

# The packages have the names and the layout of Kubernetes' own.
make_kubernetes_packages() {
	mkdir -p packages/kubernetes kubernetes-cni/opt/cni
	ln -s /usr/lib/cni kubernetes-cni/opt/cni/bin
	make_package kubernetes-cni containernetworking-plugins

	install -D "$binaries/kubelet" kubelet/usr/bin/kubelet
	mkdir -p kubelet/etc/kubernetes/manifests
	install -D -m 644 /dev/stdin kubelet/lib/systemd/system/kubelet.service <<-'UNIT'
		[Service]
		ExecStart=/usr/bin/kubelet
		Restart=always
		RestartSec=10

		[Install]
		WantedBy=multi-user.target
	UNIT
	make_package kubelet 'kubernetes-cni, iptables, conntrack, ethtool'

	install -D "$binaries/kubeadm" kubeadm/usr/bin/kubeadm
	install -D -m 644 /dev/stdin kubeadm/lib/systemd/system/kubelet.service.d/10-kubeadm.conf <<-'UNIT'
		[Service]
		EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
		ExecStart=
		ExecStart=/usr/bin/kubelet --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf \
		--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf $KUBELET_KUBEADM_ARGS
	UNIT
	make_package kubeadm kubelet
}

sign_kubernetes_packages() (
	GNUPGHOME=$(mktemp -d)
	export GNUPGHOME
	trap 'gpgconf --kill all; rm -r "$GNUPGHOME"' EXIT
	list_packages packages/kubernetes
	cd packages/kubernetes
	gpg --batch --passphrase '' --quick-generate-key 'Nodeyard lab' ed25519 sign never
	apt-ftparchive release . | gpg --clearsign >"$GNUPGHOME/InRelease"
	cp "$GNUPGHOME/InRelease" .
	gpg --armor --export >Release.key
)

# The second partition is swap that fstab doesn't name. systemd finds it by its type.
make_disk() {
	truncate --size=4200M disk
	printf '%s\n' 'label: gpt' 'start=1MiB, size=4096MiB, type=linux' 'start=4097MiB, size=64MiB, type=swap' | sfdisk --quiet disk
	mke2fs -q -t ext4 -E "offset=$((1024 * 1024))" -d root disk 4096M
	rm -r root
	truncate --size=64M swap
	mkswap --quiet swap
	dd if=swap of=disk bs=1M seek=4097 conv=notrunc,sparse status=none
	rm swap
}

build_root
make_initrd
remove_unused_startup
fetch_debian_packages
make_kubernetes_packages
sign_kubernetes_packages
make_disk
