#!/usr/bin/env bash
# Unpacks the parts of Azure's SDK that Ray's provider imports into a folder, for the system tests.
# They come from Debian or Ubuntu, as conda-forge's need Python 2. Installed, the whole SDK takes half a gigabyte.
#
#   scripts/azure-sdk.sh FOLDER
set -euo pipefail

folder=${1:?usage: $0 FOLDER}
packages=(python3-{adal,azure,isodate,jwt,msal,msal-extensions,msrest,msrestazure,oauthlib,portalocker,requests-oauthlib})
parts=(common core identity profiles mgmt/{compute,core,network,resource})
stamp="${packages[*]} | ${parts[*]}"
[[ $(cat "$folder/.stamp" 2>/dev/null) != "$stamp" ]] || exit 0

echo "Unpacking Azure's SDK into $folder. This happens once."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
(cd "$scratch" && apt-get download -qq "${packages[@]}")
site=./usr/lib/python3/dist-packages
for package in "$scratch"/*.deb; do
	members=("$site")
	[[ $package != */python3-azure_* ]] || members=("${parts[@]/#/$site/azure/}")
	dpkg-deb --fsys-tarfile "$package" | tar -x -C "$scratch" --exclude '*/mgmt/*/aio' "${members[@]}"
done
echo "$stamp" >"$scratch/$site/.stamp"
rm -rf "$folder"
mkdir -p "$(dirname "$folder")"
mv "$scratch/$site" "$folder"
