# Runs in the suite's own namespaces, and keeps the node's traces off the machine.
for dir in /run /var/lib /var/log; do mount -t tmpfs tmpfs "$dir"; done
mount --make-rshared /
mkdir -p /run/node/cni /run/node/sysctl

# The kubelet would set these for the whole machine, so it is shown copies.
for name in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
	copy=/run/node/sysctl/${name//\//.}
	cat "/proc/sys/$name" >"$copy"
	mount --bind "$copy" "/proc/sys/$name"
done

# The address of the Service "kubernetes", which is also the node's.
ip address add 10.96.0.1/32 dev lo
