# Wraps the tree that ./build stages. The scriptlets use no distribution's macros, so that it builds on Debian too.
%global debug_package %{nil}
%global __os_install_post %{nil}
%global _build_id_links none
# For the rpm 4.14 of RHEL 8, whichever rpm builds it: gzip, and the SHA-256 digests that FIPS mode insists on.
%global _binary_payload w6.gzdio
%global _binary_filedigest_algorithm 8
%global _rpmformat 4

Name: fabricwatch
Version: %{fw_version}
Release: %{fw_revision}
Summary: %{fw_summary}
License: Apache-2.0
Requires(post): systemd
Requires(preun): systemd
Requires(postun): systemd
Recommends: libibverbs, libibumad

%description
%{fw_description}

%install
cp -a "%{staged}/." "%{buildroot}"

%post
systemd-sysusers fabricwatch.conf
if [ "$1" -eq 1 ]; then systemctl --no-reload preset fabricwatch.service || :; fi
if [ -d /run/systemd/system ]; then systemctl daemon-reload || :; fi

%preun
if [ "$1" -eq 0 ]; then
  systemctl --no-reload disable fabricwatch.service || :
  if [ -d /run/systemd/system ]; then systemctl stop fabricwatch.service || :; fi
fi

%postun
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || :
  if [ "$1" -ge 1 ]; then systemctl try-restart fabricwatch.service || :; fi
fi

%files
%dir /etc/fabricwatch
%dir /etc/fabricwatch/conf.d
%config(noreplace) /etc/fabricwatch/config.toml
%config(noreplace) /etc/default/fabricwatch
/usr/bin/fabricwatch
/usr/lib/systemd/system/fabricwatch.service
/usr/lib/systemd/system/fabricwatch-acs.service
/usr/lib/sysusers.d/fabricwatch.conf
/usr/share/bash-completion/completions/fabricwatch
/usr/share/fish/vendor_completions.d/fabricwatch.fish
/usr/share/zsh/site-functions/_fabricwatch
/usr/share/fabricwatch
%dir /usr/share/doc/fabricwatch
%doc /usr/share/doc/fabricwatch/docs
%license /usr/share/doc/fabricwatch/copyright
%doc /usr/share/man/man1/fabricwatch.1.gz
