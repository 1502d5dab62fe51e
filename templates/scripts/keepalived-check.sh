#!/bin/sh
# Written by installer. Changes are overwritten.
# SELinux lets keepalived run systemctl only through a script in /usr/libexec/keepalived.
exec /usr/bin/systemctl is-active --quiet haproxy.service
