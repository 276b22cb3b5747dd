// Tenon only reads sound, so the encoders of MP3, Opus and Vorbis are not built. libsndfile still
// refers to them, and through these it reports an error if such a file is opened for writing.
// clang-format off
#include "sfconfig.h"
#include "sndfile.h"
#include "common.h"
#include "mpeg.h"
// clang-format on

#include <opus/opus_multistream.h>
#include <vorbis/vorbisenc.h>

int mpeg_l3_encoder_init(SF_PRIVATE* file, int info_tag) { return SFE_UNIMPLEMENTED; }
int mpeg_l3_encoder_write_id3tag(SF_PRIVATE* file) { return SFE_UNIMPLEMENTED; }
int mpeg_l3_encoder_set_quality(SF_PRIVATE* file, double compression) { return SF_FALSE; }
int mpeg_l3_encoder_set_bitrate_mode(SF_PRIVATE* file, int mode) { return SF_FALSE; }
int mpeg_l3_encoder_get_bitrate_mode(SF_PRIVATE* file) { return -1; }

OpusMSEncoder* opus_multistream_encoder_create(opus_int32 rate, int channels, int streams,
                                               int coupled, const unsigned char* mapping,
                                               int application, int* error) {
  *error = OPUS_UNIMPLEMENTED;
  return NULL;
}

OpusMSEncoder* opus_multistream_surround_encoder_create(opus_int32 rate, int channels, int family,
                                                        int* streams, int* coupled,
                                                        unsigned char* mapping, int application,
                                                        int* error) {
  *error = OPUS_UNIMPLEMENTED;
  return NULL;
}

int opus_multistream_encode_float(OpusMSEncoder* encoder, const float* samples, int frames,
                                  unsigned char* bytes, opus_int32 room) {
  return OPUS_UNIMPLEMENTED;
}

int opus_multistream_encoder_ctl(OpusMSEncoder* encoder, int request, ...) {
  return OPUS_UNIMPLEMENTED;
}

void opus_multistream_encoder_destroy(OpusMSEncoder* encoder) {}

int vorbis_encode_init_vbr(vorbis_info* info, long channels, long rate, float quality) {
  return OV_EIMPL;
}
