// Brings to life the markup from viewer.py. Volumes are bytes in C order, with axes towards right,
// anterior and superior.
document.querySelectorAll(".adlib-viewer:not([data-state])").forEach(async (root) => {
  root.dataset.state = "loading";
  const ZOOM = 5;
  const one = (selector) => root.querySelector(selector);
  const data = JSON.parse(one("script").textContent);
  const { shape } = data;

  async function unpack(text) {
    const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    return new Uint8Array(await new Response(stream).arrayBuffer());
  }
  const packed = [data.template, data.atlas, ...data.maps.map((map) => map.voxels)];
  const [template, atlas, ...volumes] = await Promise.all(packed.map(unpack));

  const canvases = [...root.querySelectorAll("canvas")];
  const sliders = [..."xyz"].map((name) => one(`[name=${name}]`));
  const cursor = () => sliders.map((slider) => Number(slider.value));
  const offset = ([x, y, z]) => (x * shape[1] + y) * shape[2] + z;
  const plane = (axis) => [0, 1, 2].filter((other) => other !== axis);
  const signed = (number) => String(number).replace("-", "−");
  const chosen = () => [data.maps[one("select").selectedIndex], volumes[one("select").selectedIndex]];

  function draw(canvas, axis) {
    const [across, up] = plane(axis);
    const [map, voxels] = chosen();
    const least = (one("[name=threshold]").value / 100) * map.range[1];
    const opacity = one("[name=opacity]").value / 100;
    canvas.width = shape[across] * ZOOM;
    canvas.height = shape[up] * ZOOM;
    const pen = canvas.getContext("2d");
    const slice = new ImageData(shape[across], shape[up]);
    const voxel = cursor();
    for (let pixel = 0; pixel < slice.width * slice.height; pixel++) {
      voxel[across] = pixel % slice.width;
      voxel[up] = slice.height - 1 - Math.floor(pixel / slice.width);
      const grey = template[offset(voxel)];
      const step = voxels[offset(voxel)];
      const share = grey && Math.abs(map.levels[step]) >= least ? opacity : 0;
      const colour = map.colours[step].map((part) => share * part + (1 - share) * grey);
      slice.data.set([...colour, 255], 4 * pixel);
    }
    pen.putImageData(slice, 0, 0);
    pen.imageSmoothingEnabled = false;
    pen.drawImage(canvas, 0, 0, slice.width, slice.height, 0, 0, canvas.width, canvas.height);
    pen.fillStyle = "#56b4e9";
    pen.fillRect((cursor()[across] + 0.5) * ZOOM - 1, 0, 2, canvas.height);
    pen.fillRect(0, canvas.height - (cursor()[up] + 0.5) * ZOOM - 1, canvas.width, 2);
  }

  function describe(voxel) {
    const [map, voxels] = chosen();
    const at = offset(voxel);
    const place = voxel.map((index, axis) => signed(data.origin[axis] + data.spacing * index));
    const found = `${data.names[atlas[at]]}: ${signed(map.levels[voxels[at]])}`;
    one("output").value = `${template[at] ? found : "Outside the brain"}, at (${place.join(", ")}) mm`;
  }

  function refresh() {
    canvases.forEach(draw);
    describe(cursor());
    const [{ range, levels, colours }] = chosen();
    const [low, bar, high] = one(".adlib-scale").children;
    [low.textContent, high.textContent] = range.map(signed);
    const shown = colours.filter((_, step) => Math.abs(levels[step]) <= range[1]);
    bar.style.background = `linear-gradient(to right, ${shown.map((colour) => `rgb(${colour})`)})`;
  }

  canvases.forEach((canvas, axis) => {
    function point(event) {
      const [across, up] = plane(axis);
      const frame = canvas.getBoundingClientRect();
      const within = (share, size) => Math.min(Math.max(Math.floor(share * size), 0), size - 1);
      const voxel = cursor();
      voxel[across] = within((event.clientX - frame.left) / frame.width, shape[across]);
      voxel[up] = within((frame.bottom - event.clientY) / frame.height, shape[up]);
      if (!event.buttons) return describe(voxel);
      sliders.forEach((slider, each) => (slider.value = voxel[each]));
      refresh();
    }
    canvas.onpointermove = canvas.onpointerdown = point;
    canvas.onpointerleave = () => describe(cursor());
    canvas.parentElement.style.flexGrow = (100 * shape[plane(axis)[0]]) / shape[plane(axis)[1]];
  });
  root.oninput = refresh;
  refresh();
  root.dataset.state = "ready";
});
