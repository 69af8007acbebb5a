/* Prints the objects in each of a stream of NV12 frames, as a camera gives them.
 *
 *   knapper compile yolo11n.onnx -o yolo.knap --std 255 --resize letterbox --calibration pictures/
 *   cc detect.c -o detect $(pkg-config --cflags --libs knapper)
 *   ffmpeg -i video.mp4 -s 1280x720 -f rawvideo -pix_fmt nv12 - | ./detect yolo.knap 1280 720
 */
#include <knapper/vision.h>
#include <stdio.h>
#include <stdlib.h>

static void stop(const char* message) {
  fprintf(stderr, "error: %s\n", message);
  exit(1);
}

static void check(knap_status status) {
  if (status != KNAP_OK) stop(knap_last_error());
}

static int32_t side(const char* text) {
  const long pixels = strtol(text, NULL, 10);
  if (pixels < 2 || pixels > 16384 || pixels % 2 != 0)
    stop("give the frames' even width and height");
  return (int32_t)pixels;
}

static void print_objects(knap_detector* detector, const knap_frame* frame, int number) {
  const knap_detection* found = NULL;
  size_t count = 0;
  check(knap_detect(detector, frame, &found, &count));
  for (size_t i = 0; i < count; ++i) {
    printf("frame %d: class %d, %.2f, at %.0f %.0f %.0f %.0f\n", number, found[i].class_id,
           found[i].score, found[i].left, found[i].top, found[i].right, found[i].bottom);
  }
}

int main(int argc, char** argv) {
  if (argc != 4) {
    fprintf(stderr, "usage: detect MODEL.knap WIDTH HEIGHT < FRAMES\n");
    return 2;
  }
  knap_model* model = NULL;
  knap_detector* detector = NULL;
  check(knap_model_load_file(argv[1], &model));
  check(knap_detector_create(model, NULL, NULL, &detector));
  knap_model_free(model);
  const char* warning = NULL;
  for (size_t i = 0; (warning = knap_instance_warning(knap_detector_instance(detector), i)) != NULL;
       ++i)
    fprintf(stderr, "warning: %s\n", warning);

  const int32_t width = side(argv[2]), height = side(argv[3]);
  const size_t bytes = (size_t)width * height * 3 / 2;
  void* pixels = malloc(bytes);
  if (pixels == NULL) stop("out of memory");
  /* For a DMA buffer from V4L2 or a decoder, use knap_frame_in_buffer() and set its stride. */
  const knap_frame frame = knap_frame_in_memory(KNAP_FRAME_NV12, width, height, pixels, bytes);
  size_t got = 0;
  for (int number = 0; (got = fread(pixels, 1, bytes, stdin)) == bytes; ++number)
    print_objects(detector, &frame, number);
  free(pixels);
  knap_detector_free(detector);
  if (got > 0) stop("the last frame is cut short; check the width and height");
  return 0;
}
