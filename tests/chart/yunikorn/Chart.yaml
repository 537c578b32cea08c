apiVersion: v2
name: yunikorn
description: A stand-in with the names, labels, ports and hooks of a YuniKorn release
version: 0.0.1
