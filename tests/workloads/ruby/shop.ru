# A Rack application that renders a template and JSON.
require "erb"
require "json"
require "rack"
require "zlib"

class Shop
  PAGE = ERB.new("<% items.each do |item| %><li><%= ERB::Util.h(item.to_json) %></li><% end %>")

  def call(env)
    count = Integer(Rack::Request.new(env).params.fetch("count"))
    items = Array.new(count) { |i| { id: i, name: "item <#{i}>", price: i * 1.25 } }
    [200, { "content-type" => "text/html" }, [PAGE.result(binding)]]
  end
end

use Rack::Deflater
use Rack::ETag
run Shop.new
