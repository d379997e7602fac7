#!/usr/bin/env bash
# Usage: ssh-tunnel.sh PROXY_ADDRESS PROXY_PORT HOST PORT
# Connects stdin and stdout to a host through an HTTP proxy. This is ssh's ProxyCommand under egress.
host=$3
[[ $host = *:* ]] && host=[$host]
exec 3<>"/dev/tcp/$1/$2" || exit
printf 'CONNECT %s:%s HTTP/1.1\r\n\r\n' "$host" "$4" >&3
read -r _ status _ <&3
while read -r header <&3 && [ "$header" != $'\r' ]; do :; done
if [ "$status" != 200 ]; then
    cat <&3 >&2
    exit 1
fi
cat <&0 >&3 2>/dev/null &
exec cat <&3
