#!/usr/bin/env bash
# Installs what is missing of the drivers and ORMs that these tests run.
set -euo pipefail
cd "$(dirname "$0")/testdata/node"

missing=()
for package in python3-django python3-sqlalchemy python3-alembic python3-psycopg2 python3-mysqldb libpostgresql-jdbc-java libmariadb-java; do
	[[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
done
command -v javac >/dev/null || missing+=(default-jdk-headless)
command -v npm >/dev/null || missing+=(npm)

if ((${#missing[@]})); then
	if command -v apt-get >/dev/null; then
		as_root=(env DEBIAN_FRONTEND=noninteractive)
		((EUID == 0)) || as_root=(sudo "${as_root[@]}")
		"${as_root[@]}" apt-get update -q
		"${as_root[@]}" apt-get install -qy --no-install-recommends "${missing[@]}"
	else
		echo "The tests of Django, SQLAlchemy and JDBC fail without the equivalents of Debian's ${missing[*]}." >&2
	fi
fi

[[ node_modules/.package-lock.json -nt package-lock.json ]] || npm ci --ignore-scripts --no-audit --no-fund
