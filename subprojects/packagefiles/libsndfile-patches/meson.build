# Debian's security fixes for libsndfile, which no upstream release has yet.
project('libsndfile-patches', version: '1.2.2-2+deb13u1', license: 'LGPL-2.1-or-later')

series = files('debian/patches/series')
