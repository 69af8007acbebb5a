/* Prints the five best classes for one picture.
 *
 *   knapper compile classifier.onnx -o classifier.knap --mean 0 --std 255 --calibration pictures/
 *   ffmpeg -i cat.jpg -s 224x224 -f rawvideo -pix_fmt rgb24 cat.rgb
 *   cc classify.c -o classify $(pkg-config --cflags --libs knapper)
 *   ./classify classifier.knap cat.rgb
 */
#include <knapper/knapper.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { kShownClasses = 5 };

static void check(knap_status status) {
  if (status == KNAP_OK) return;
  fprintf(stderr, "error: %s\n", knap_last_error());
  exit(1);
}

static void* allocate(size_t bytes) {
  void* memory = malloc(bytes);
  if (memory != NULL) return memory;
  fprintf(stderr, "error: out of memory\n");
  exit(1);
}

/* An image input is N, H, W, C, and takes the pixels as they are. */
static void* read_pixels(const char* path, const knap_tensor_info* image) {
  void* pixels = allocate(image->bytes);
  FILE* file = fopen(path, "rb");
  if (file == NULL) {
    perror(path);
    exit(1);
  }
  if (fread(pixels, 1, image->bytes, file) != image->bytes || fgetc(file) != EOF) {
    fprintf(stderr, "error: %s must be the %zu raw bytes of a picture of %dx%d\n", path,
            image->bytes, (int)image->shape[2], (int)image->shape[1]);
    exit(1);
  }
  fclose(file);
  return pixels;
}

static void print_best(float* scores, size_t count) {
  for (size_t place = 0; place < kShownClasses && place < count; ++place) {
    size_t best = 0;
    for (size_t i = 1; i < count; ++i) {
      if (scores[i] > scores[best]) best = i;
    }
    printf("class %zu: %g\n", best, scores[best]);
    scores[best] = -INFINITY;
  }
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: classify MODEL.knap PIXELS\n");
    return 2;
  }
  knap_model* model = NULL;
  const knap_tensor_info* image = NULL;
  const knap_tensor_info* result = NULL;
  check(knap_model_load_file(argv[1], &model));
  check(knap_model_input(model, 0, &image));
  check(knap_model_output(model, 0, &result));
  if (image->color == KNAP_COLOR_NONE || result->type != KNAP_FLOAT32) {
    fprintf(stderr, "error: give a classifier that was compiled with --mean and --std\n");
    return 1;
  }

  /* The NPU if there is one, and else the CPU. The library itself prints nothing. */
  knap_instance* instance = NULL;
  check(knap_instance_create(model, NULL, &instance));
  for (size_t i = 0; knap_instance_warning(instance, i) != NULL; ++i)
    fprintf(stderr, "warning: %s\n", knap_instance_warning(instance, i));

  void* pixels = read_pixels(argv[2], image);
  float* scores = allocate(result->bytes);
  const knap_input input = {pixels, image->bytes};
  const knap_output output = {scores, result->bytes};
  check(knap_run(instance, &input, 1, &output, 1));
  print_best(scores, result->bytes / sizeof(float));

  free(scores);
  free(pixels);
  knap_instance_free(instance);
  knap_model_free(model);
  return 0;
}
