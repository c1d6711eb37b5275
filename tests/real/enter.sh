# enter.sh TOOLS COMMAND...: runs in a new mount namespace. The tools seem installed, and what they write is in memory.
set -eu
mount -t overlay -o "lowerdir=$1:/usr" overlay /usr
shift
for folder in /var/cache /var/lib /var/tmp; do
  mount -t tmpfs tmpfs "$folder"
done
mkdir /var/tmp/home
HOME=/var/tmp/home TMPDIR=/var/tmp PATH="$PATH:/usr/sbin" exec "$@"
